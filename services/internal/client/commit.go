package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

const (
	// commitTimeout ends the wait for a gateway that is away or has stopped answering.
	commitTimeout = 30 * time.Second
	// callBytes is how much one call carries. The gateway refuses a very large one whole, and a
	// batch of pods from one large template would then end every term.
	callBytes = 8 << 20
)

// ErrTermEnded means that another term has begun, so nothing more of this one is committed.
var ErrTermEnded = errors.New("the leader's term has ended")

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
	calls, err := pack([][]Write{{lease}})
	if err != nil {
		return 0, err
	}
	return only(c.call(ctx, &wherryv1.CommitRequest{BeginTerm: true, Transactions: calls[0]}))
}

// Commit makes independent transactions, each only while term is current, if it is not 0.
// After an error other than ErrTermEnded, it is unknown which of them were or will be stored.
func (c *Client) Commit(ctx context.Context, term int64, transactions ...[]Write) ([]Outcome, error) {
	calls, err := pack(transactions)
	if err != nil {
		return nil, err
	}
	var outcomes []Outcome
	for _, part := range calls {
		more, err := c.call(ctx, &wherryv1.CommitRequest{Term: term, Transactions: part})
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, more...)
	}
	return outcomes, nil
}

func only(outcomes []Outcome, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return outcomes[0].Revision, outcomes[0].Refusal
}

// pack encodes transactions, and divides them in order among as few calls as will hold them.
func pack(transactions [][]Write) (calls [][]*wherryv1.Transaction, err error) {
	var room int
	for _, writes := range transactions {
		transaction := &wherryv1.Transaction{}
		for _, write := range writes {
			encoded, err := write.encode()
			if err != nil {
				return nil, err
			}
			transaction.Writes = append(transaction.Writes, encoded)
		}
		size := proto.Size(transaction)
		if calls == nil || size > room {
			calls, room = append(calls, nil), callBytes
		}
		calls[len(calls)-1], room = append(calls[len(calls)-1], transaction), room-size
	}
	return calls, nil
}

func (c *Client) call(ctx context.Context, request *wherryv1.CommitRequest) ([]Outcome, error) {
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
