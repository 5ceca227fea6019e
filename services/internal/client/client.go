// Package client is a service's connection to the gateway: its writes, its feed and its reports.
package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/service"
)

// commitTimeout ends the wait for a gateway that is away or has stopped answering.
const commitTimeout = 30 * time.Second

// ErrTermEnded means that another term has begun, so nothing more of this one is committed.
var ErrTermEnded = errors.New("the leader's term has ended")

// Config says where the cluster is and who the service is.
type Config struct {
	Gateway, NATSURL string
	// Credentials is the folder with the service's certificate.
	Credentials string
}

// FromEnvironment returns the configuration that a service has in a cluster.
func FromEnvironment() Config {
	return Config{
		Gateway:     service.Setting("WHERRY_GATEWAY", "gateway:7443"),
		NATSURL:     service.NATSURL(),
		Credentials: service.Credentials(),
	}
}

// Client is safe for concurrent use, and reconnects by itself.
type Client struct {
	conn    *grpc.ClientConn
	objects wherryv1.ObjectServiceClient
	feed    wherryv1.FeedServiceClient
	natsURL string
}

// Dial prepares a connection. It does not wait for the gateway to be there.
func Dial(config Config) (*Client, error) {
	tlsConfig, err := pki.ClientTLS(config.Credentials)
	if err != nil {
		return nil, err
	}
	// With passthrough the name is looked up at each attempt. gRPC's own resolver would keep a
	// restarted gateway's old address for half a minute.
	conn, err := grpc.NewClient("passthrough:///"+config.Gateway,
		grpc.WithTransportCredentials(credentials.NewTLS(tlsConfig)),
		grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 3 * time.Second,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, fmt.Errorf("connecting to the gateway at %s: %w", config.Gateway, err)
	}
	return &Client{conn, wherryv1.NewObjectServiceClient(conn), wherryv1.NewFeedServiceClient(conn), config.NATSURL}, nil
}

// Close ends the connection.
func (c *Client) Close() { _ = c.conn.Close() }

// Follow keeps sink current with a view until ctx ends.
func (c *Client) Follow(ctx context.Context, view string, sink feed.Sink) {
	feed.Subscriber{Gateway: c.feed, NATSURL: c.natsURL, View: view}.Run(ctx, sink)
}

// Report tells the gateway that the caller's view has taken effect up to revision.
func (c *Client) Report(ctx context.Context, revision int64) error {
	_, err := c.feed.Report(ctx, &wherryv1.ReportRequest{Revision: revision})
	return err
}

// AwaitDrain returns once no Ready node's proxy sends new connections to pod.
func (c *Client) AwaitDrain(ctx context.Context, pod *corev1.Pod) error {
	_, err := c.feed.AwaitDrain(ctx, &wherryv1.AwaitDrainRequest{Namespace: pod.Namespace, PodUid: string(pod.UID)})
	return err
}

// Streams returns the service that carries logs and exec sessions.
func (c *Client) Streams() wherryv1.StreamServiceClient { return wherryv1.NewStreamServiceClient(c.conn) }

// Outcome is the gateway's answer to one transaction.
type Outcome struct {
	// Revision is how far a cache must be to show the transaction, or why it was refused.
	Revision int64
	// Refusal is nil, or a Kubernetes status error. Nothing of a refused transaction is stored.
	Refusal error
}

// Do commits writes as one transaction. The error is the refusal, or a failure to reach the
// gateway; the revision is 0 in the second case only.
func (c *Client) Do(ctx context.Context, writes ...Write) (int64, error) {
	return only(c.Commit(ctx, 0, writes))
}

// BeginTerm commits the write that takes a leader's Lease, ends every earlier term of this
// identity with it, and returns the new term. Its results are otherwise those of Do.
func (c *Client) BeginTerm(ctx context.Context, lease Write) (int64, error) {
	return only(c.commit(ctx, &wherryv1.CommitRequest{BeginTerm: true}, [][]Write{{lease}}))
}

// Commit makes independent transactions, each only while term is current, if it is not 0.
// After an error other than ErrTermEnded, it is unknown which of them were or will be stored.
func (c *Client) Commit(ctx context.Context, term int64, transactions ...[]Write) ([]Outcome, error) {
	return c.commit(ctx, &wherryv1.CommitRequest{Term: term}, transactions)
}

func only(outcomes []Outcome, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return outcomes[0].Revision, outcomes[0].Refusal
}

func (c *Client) commit(ctx context.Context, request *wherryv1.CommitRequest, transactions [][]Write) ([]Outcome, error) {
	for _, writes := range transactions {
		transaction := &wherryv1.Transaction{}
		for _, write := range writes {
			encoded, err := write.encode()
			if err != nil {
				return nil, err
			}
			transaction.Writes = append(transaction.Writes, encoded)
		}
		request.Transactions = append(request.Transactions, transaction)
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	answer, err := c.objects.Commit(ctx, request, grpc.WaitForReady(true))
	if status.Code(err) == codes.Aborted {
		return nil, ErrTermEnded
	}
	if err != nil {
		return nil, fmt.Errorf("committing through the gateway: %w", err)
	}
	outcomes := make([]Outcome, len(answer.GetOutcomes()))
	for i, outcome := range answer.GetOutcomes() {
		outcomes[i].Revision = outcome.GetRevision()
		if len(outcome.GetRefusal()) > 0 {
			refusal := &apierrors.StatusError{}
			if err := refusal.ErrStatus.Unmarshal(outcome.GetRefusal()); err != nil {
				return nil, fmt.Errorf("decoding the gateway's refusal: %w", err)
			}
			outcomes[i].Refusal = refusal
		}
	}
	return outcomes, nil
}

// IsStale reports whether a refusal only means that the writer's cache was behind.
func IsStale(refusal error) bool {
	return apierrors.IsConflict(refusal) || apierrors.IsNotFound(refusal) || apierrors.IsAlreadyExists(refusal)
}
