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
		err := work(tx)
		var transaction store.Transaction
		if err == nil {
			transaction, err = tx.transaction()
		}

		if err != nil || request.DryRun || len(transaction.Writes) == 0 {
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

		first, err := p.Store.Commit(ctx, transaction)
		switch {
		case err == nil:
			tx.committed(transaction, first)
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

func formatRevision(revision int64) string { return strconv.FormatInt(revision, 10) }
