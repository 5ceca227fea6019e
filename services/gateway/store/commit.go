package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"wherry.dev/wherry/services/internal/service"
)

const (
	// A batch takes no more transactions once it has this many, or this many bytes.
	batchTransactions = 512
	batchBytes        = 8 << 20
	// A batch whose answer was lost is sent again every settlePause, for settleWithin and the time
	// that a new connection may take.
	settleWithin = 3 * time.Second
	settlePause  = 100 * time.Millisecond
)

// Commit makes a transaction, and returns the revision of its first write. The others follow in
// order. Once the transaction is on its way, ctx no longer stops it or the wait for its outcome.
func (s *Store) Commit(ctx context.Context, transaction Transaction) (int64, error) {
	if err := transaction.check(); err != nil {
		return 0, err
	}
	defer commitEnded(commitBegan())
	p, queue := s.seal(transaction), s.pending
	if transaction.Urgent {
		queue = s.urgent
	}
	there := s.lookout.current.Load()
	select {
	case queue <- p:
	case <-there.Done():
		return 0, unavailable(context.Cause(there))
	case <-s.stopped:
		return 0, unavailable(errors.New("the gateway is shutting down"))
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	<-p.done
	return p.first, p.err
}

func (s *Store) seal(transaction Transaction) *pending {
	p := &pending{Transaction: transaction, done: make(chan struct{})}
	for _, write := range transaction.Writes {
		p.sealed = append(p.sealed, s.keys.seal(write))
		p.size += len(write.Body)
	}
	return p
}

// Run commits until ctx ends. Transactions that arrive during one commit go together in the next,
// so a lone write waits for nothing and a crowd shares one flush. committed hears of each batch's
// changes, in order, before their callers do.
func (s *Store) Run(ctx context.Context, committed func([]Change)) {
	defer close(s.stopped)
	var looking sync.WaitGroup
	defer looking.Wait()
	looking.Go(func() { s.lookout.run(ctx) })
	for {
		var first *pending
		select {
		case <-ctx.Done():
			return
		case first = <-s.urgent:
		case first = <-s.pending:
		}
		b := newBatch(s.gather(first))
		// Cancelling a commit would only hide its outcome.
		answer, err := s.send(context.WithoutCancel(ctx), b)
		if err != nil {
			for _, t := range b.transactions {
				t.err = err
			}
		} else if changes := b.settle(answer); len(changes) > 0 {
			s.saw(position{answer.revision, b.id})
			committed(changes)
		}
		for _, t := range b.transactions {
			close(t.done)
		}
	}
}

// gather fills a batch. Urgent transactions have room of their own, so none waits for a second one.
func (s *Store) gather(first *pending) []*pending {
	return take(s.urgent, take(s.pending, []*pending{first}, first.size), 0)
}

func take(queue <-chan *pending, transactions []*pending, size int) []*pending {
	for taken := 1; taken < batchTransactions && size < batchBytes; taken++ {
		select {
		case next := <-queue:
			transactions, size = append(transactions, next), size+next.size
		default:
			return transactions
		}
	}
	return transactions
}

// send gets a batch's outcome. The database makes a batch once however often it is sent, so the
// way to learn of a commit whose answer was lost is to send it again.
func (s *Store) send(ctx context.Context, b *batch) (receipt, error) {
	answer, reached, err := s.attempt(ctx, b)
	if err == nil {
		return answer, nil
	}
	if !reached {
		return receipt{}, unavailable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, s.lookout.grace+settleWithin)
	defer cancel()
	for {
		if answer, _, err = s.attempt(ctx, b); err == nil {
			return answer, nil
		}
		if !service.Pause(ctx, settlePause) {
			return receipt{}, fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
		}
	}
}

// attempt sends a batch once. With an error, reached says whether it may have taken effect.
func (s *Store) attempt(ctx context.Context, b *batch) (answer receipt, reached bool, err error) {
	err = s.continuing(ctx, func(ctx context.Context, conn *pgx.Conn, seen position) error {
		err := conn.QueryRow(ctx, b.statement, b.arguments(seen)...).Scan(&answer.revision, &answer.time, &answer.outcomes)
		if errors.Is(err, pgx.ErrNoRows) {
			return errForgotten
		}
		// Only the database's own word proves that nothing was stored.
		answered, ok := errors.AsType[*pgconn.PgError](err)
		reached = !ok || answered.SeverityUnlocalized != "ERROR"
		return err
	})
	if err != nil {
		s.lookout.doubt()
	}
	return answer, reached, err
}
