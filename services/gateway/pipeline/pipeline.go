// Package pipeline is the one way that objects are written, whichever front a request came by:
// authorize, default, track fields, validate, admit, commit.
//
// A request is a function that works on a Tx. It runs against the replica with no lock held, and
// everything that it relied on becomes a guard. If one fails, the function runs again.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/registry"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

// Pipeline is safe for concurrent use.
type Pipeline struct {
	Store   *store.Store
	Replica *replica.Replica
	Kinds   *registry.Registry
	// Definitions extends Kinds.
	Definitions Definitions
	Authorizer  *auth.Authorizer
	Admission   Admission

	// turns has a channel for each key that a transaction has taken its turn at.
	turns sync.Map
}

// Request says on whose behalf a transaction is made.
type Request struct {
	User   auth.User
	DryRun bool
	// Reaction marks a service's transaction, whose writes name their own cause and origin.
	// Any other is its own origin.
	Reaction bool
}

// Receipt is what came of a request, whether or not it succeeded.
type Receipt struct {
	// Revision is the transaction's last or, if nothing was stored, one at which that answer was true.
	Revision int64
	Warnings []string
}

// Run makes the writes of work, all or none. work may be called more than once.
func (p *Pipeline) Run(ctx context.Context, request Request, work func(*Tx) error) (Receipt, error) {
	earlier := memory{}
	for synced := false; ; synced = true {
		began := p.Replica.Revision()
		tx := newTx(ctx, p, request, earlier)
		transaction, first, err := tx.run(work)
		if transaction == nil {
			// No guard will check this answer, so it must come from a replica that is known to be current.
			if !synced {
				if err := p.Replica.Sync(ctx); err != nil {
					return Receipt{}, err
				}
				if tx.outdated(began) {
					continue
				}
			}
			return Receipt{Revision: p.Replica.Revision(), Warnings: tx.warnings}, err
		}

		switch {
		case err == nil:
			tx.committed(*transaction, first)
			return Receipt{Revision: first + int64(len(transaction.Writes)) - 1, Warnings: tx.warnings}, nil
		case errors.Is(err, store.ErrMalformed):
			return Receipt{Revision: began}, apierrors.NewBadRequest(err.Error())
		case !errors.Is(err, store.ErrGuardFailed) && !errors.Is(err, store.ErrClaimTaken):
			return Receipt{}, err
		}
		if err := p.Replica.Sync(ctx); err != nil {
			return Receipt{}, err
		}
		if p.Replica.Revision() == began {
			return Receipt{}, fmt.Errorf("the database disagrees with the gateway at revision %d: %w", began, err)
		}
	}
}

// run does the work and commits it. The transaction is nil if none was sent to the store.
func (tx *Tx) run(work func(*Tx) error) (_ *store.Transaction, first int64, err error) {
	defer tx.endTurns()
	if err := work(tx); err != nil {
		return nil, 0, err
	}
	if err := tx.pipeline.Admission.Charge(tx); err != nil {
		return nil, 0, err
	}
	transaction, err := tx.transaction()
	if err != nil || tx.request.DryRun || len(transaction.Writes) == 0 {
		return nil, 0, err
	}
	first, err = tx.pipeline.Store.Commit(tx.ctx, transaction)
	return &transaction, first, err
}

func formatRevision(revision int64) string { return strconv.FormatInt(revision, 10) }
