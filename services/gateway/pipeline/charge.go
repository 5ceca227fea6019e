package pipeline

import (
	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

// Change is all that a transaction does to one object. Its Target is that of the last write.
type Change struct {
	Target
	// Before is nil for a creation, and After for a removal.
	Before, After *replica.Object
}

// Changes returns what the transaction has written so far, in order.
func (tx *Tx) Changes() []Change {
	changes := make([]Change, len(tx.order))
	for i, key := range tx.order {
		own := tx.staged[key]
		changes[i] = Change{Target: own.Target, Before: tx.read[key]}
		if !own.deleted {
			changes[i].After = &replica.Object{Record: store.Record{Key: key, Body: own.body}}
		}
	}
	return changes
}

// RelyOnNone makes the commit depend on a namespace having no object of a kind. It does nothing if
// the transaction has written one there, since it may be removing the last.
func (tx *Tx) RelyOnNone(kind *kinds.Kind, namespace string) {
	for _, key := range tx.written[kind.Resource()] {
		if tx.staged[key].Namespace == namespace {
			return
		}
	}
	tx.guards[store.Empty(replica.Prefix(kind.Resource(), namespace))] = struct{}{}
}

// CatchUp makes later reads show all that any gateway had committed when the request arrived.
func (tx *Tx) CatchUp() error {
	return Once(tx, "catch up", func() error { return tx.pipeline.Replica.Sync(tx.ctx) })
}

// TakeTurn waits until no other transaction of this gateway has its turn at an object, and keeps
// the turn until the commit is over. Without it, all but one of those who write the same object
// would fail their guards and start again. Turns must be taken in the order of namespace and name.
func (tx *Tx) TakeTurn(target Target) error {
	key, own := target.key(), make(chan struct{})
	for {
		holder, taken := tx.pipeline.turns.LoadOrStore(key, own)
		if !taken {
			tx.turns = append(tx.turns, key)
			return nil
		}
		over, _ := holder.(chan struct{})
		select {
		case <-over:
		case <-tx.ctx.Done():
			return tx.ctx.Err()
		}
	}
}

func (tx *Tx) endTurns() {
	for _, key := range tx.turns {
		holder, _ := tx.pipeline.turns.LoadAndDelete(key)
		over, _ := holder.(chan struct{})
		close(over)
	}
}

// Amend writes an object that the transaction has read, with no check, and even if it is unchanged.
// Of the transactions that amend one version, only one is committed.
func (tx *Tx) Amend(target Target, object kinds.Object) error {
	body, err := codec.ToBody(target.Kind, object)
	if err == nil {
		tx.stage(&staged{Target: target, body: body})
	}
	return err
}
