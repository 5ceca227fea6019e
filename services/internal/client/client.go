// Package client is a service's connection to the gateway: its writes, its feed and its reports.
package client

import (
	"context"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	corev1 "k8s.io/api/core/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/internal/vitals"
)

// Config says where the cluster is and who the service is.
type Config struct {
	Gateway, NATSURL string
	// Credentials is the folder with the service's certificate.
	Credentials string
	// Replica is the name under which /status shows the service. With none it is left out.
	Replica string
	// Applicant has a token if the service has joined with one.
	Applicant join.Applicant
}

// FromEnvironment returns the configuration that a service has in a cluster.
func FromEnvironment() Config {
	host, _ := os.Hostname() // It fails only where /proc is missing.
	return Config{
		Replica:     host,
		Gateway:     service.Setting("WHERRY_GATEWAY", "gateway:7443"),
		NATSURL:     service.NATSURL(),
		Credentials: service.Credentials(),
	}
}

// Enrol connects a node's service, which first joins if it has a token and no certificate.
func Enrol(ctx context.Context, role join.Role) (*Client, error) {
	config := FromEnvironment()
	config.Applicant = join.FromEnvironment(role)
	if err := config.Applicant.Join(ctx); err != nil {
		return nil, err
	}
	return Dial(config)
}

// Client is safe for concurrent use, and reconnects by itself.
type Client struct {
	conn             *grpc.ClientConn
	objects          wherryv1.ObjectServiceClient
	feed             wherryv1.FeedServiceClient
	own              *pki.Credentials
	gateway, natsURL string
	// stopRenewing returns once the certificate is no longer being looked after.
	stopRenewing func()
	// Vitals are told to the gateway until leave is called.
	Vitals *vitals.Signs
	leave  func()
	// several is set once the gateway's name has had more than one address.
	several atomic.Bool
}

// Dial prepares a connection. It does not wait for the gateway to be there.
func Dial(config Config) (*Client, error) {
	own, err := pki.Load(config.Credentials)
	if err != nil {
		return nil, err
	}
	conn, err := connect(own, config.Gateway, config.Gateway)
	if err != nil {
		return nil, err
	}
	signs := &vitals.Signs{}
	return &Client{
		conn: conn, objects: wherryv1.NewObjectServiceClient(conn), feed: wherryv1.NewFeedServiceClient(conn),
		own: own, gateway: config.Gateway, natsURL: config.NATSURL, stopRenewing: keepRenewing(own, conn, config.Applicant),
		Vitals: signs, leave: signs.Attend(conn, config.Replica),
	}, nil
}

// connect prepares a connection to address, whose certificate must be for name.
func connect(own *pki.Credentials, name, address string) (*grpc.ClientConn, error) {
	// With passthrough the name is looked up at each attempt. gRPC's own resolver would keep a
	// restarted gateway's old address for half a minute.
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithAuthority(name),
		grpc.WithTransportCredentials(credentials.NewTLS(own.ClientTLS())),
		grpc.WithNoProxy(), grpc.WithContextDialer(dialAny), grpc.WithChainUnaryInterceptor(vitals.MeasureCall),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 3 * time.Second,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithStaticStreamWindowSize(feed.StreamWindow), grpc.WithStaticConnWindowSize(feed.ConnectionWindow),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, fmt.Errorf("connecting to the gateway at %s: %w", address, err)
	}
	return conn, nil
}

// Close ends the connection.
func (c *Client) Close() {
	c.leave()
	c.stopRenewing()
	_ = c.conn.Close()
}

// Follow keeps sink current with a view until ctx ends.
func (c *Client) Follow(ctx context.Context, view string, sink feed.Sink) {
	feed.Subscriber{Gateway: c.feed, NATSURL: c.natsURL, View: view}.Run(ctx, c.Vitals.Track(view, sink))
}

// AwaitDrain returns once no Ready node's proxy sends new connections to pod.
func (c *Client) AwaitDrain(ctx context.Context, pod *corev1.Pod) error {
	_, err := c.feed.AwaitDrain(ctx, &wherryv1.AwaitDrainRequest{Namespace: pod.Namespace, PodUid: string(pod.UID)})
	return err
}

// Tokens returns the service that issues pods' tokens.
func (c *Client) Tokens() wherryv1.TokenServiceClient { return wherryv1.NewTokenServiceClient(c.conn) }

// Streams returns the service that carries logs, sessions and connections to pods.
func (c *Client) Streams() wherryv1.StreamServiceClient {
	return wherryv1.NewStreamServiceClient(c.conn)
}
