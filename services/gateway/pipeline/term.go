package pipeline

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/kinds"
)

// ErrTermEnded refuses the write of a leader that has been succeeded, if only by itself.
var ErrTermEnded = errors.New("the term has ended")

// termKind gives each leading identity a key with no content. Its revision is the current term.
var termKind = &kinds.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "wherry.dev"}, Plural: "terms"}

func (tx *Tx) term() Target { return Target{Kind: termKind, Name: tx.request.User.Name} }

// BeginTerm ends the caller's current term. As the transaction's last write, it makes the
// receipt's revision the new one.
func (tx *Tx) BeginTerm() error {
	if _, err := tx.stored(tx.term().key()); err != nil {
		return err
	}
	tx.stage(&staged{Target: tx.term()})
	return nil
}

// RequireTerm makes the commit depend on term still being the caller's current one.
func (tx *Tx) RequireTerm(term int64) error {
	key := tx.term().key()
	current, err := tx.stored(key)
	if err != nil {
		return err
	}
	if revisionOf(current) != term {
		return ErrTermEnded
	}
	tx.relyOn(key)
	return nil
}
