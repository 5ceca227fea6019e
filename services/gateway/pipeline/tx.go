package pipeline

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

// Target is the object of one write, and how to make it.
type Target struct {
	Kind                         *kinds.Kind
	Namespace, Name, Subresource string
	// Manager owns the fields that the write sets.
	Manager string
	// Validation is what to do about unknown and repeated fields: Strict, Warn or Ignore.
	Validation string
	// Cause and Origin stamp the write of a Reaction.
	Cause, Origin int64
}

func (t Target) key() string { return replica.Key(t.Kind.Resource(), t.Namespace, t.Name) }

// Action returns what has to be authorized for a verb on the target.
func (t Target) Action(verb string) auth.Action {
	return auth.Action{Verb: verb, GroupResource: t.Kind.GroupResource(), Subresource: t.Subresource, Namespace: t.Namespace, Name: t.Name}
}

// Served reports whether the target's kind has its subresource.
func (t Target) Served() bool {
	return t.Subresource == "" || slices.Contains(t.Kind.Subresources, t.Subresource)
}

// Action is what a write did.
type Action string

// The actions, as /apply prints them.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Unchanged  Action = "unchanged"
	Deleted    Action = "deleted"
)

// Result is what came of one write. The object gets its resourceVersion when Run succeeds.
type Result struct {
	Object kinds.Object
	Action Action
}

// Tx collects the writes of one transaction. Each sees those before it as if they were stored.
type Tx struct {
	ctx      context.Context
	pipeline *Pipeline
	request  Request

	// read is the stored version of each key that was looked at, nil if it was absent.
	read map[string]*replica.Object
	// scanned are the resources of which more than single keys were looked at.
	scanned []string
	guards  map[store.Guard]struct{}
	staged  map[string]*staged
	// order has the staged keys as they were first written.
	order []string
	// written has the same keys, by resource.
	written map[string][]string
	// turns are the keys at which other transactions wait for this one.
	turns    []string
	results  map[string][]kinds.Object
	warnings []string

	// memory is shared by all the runs of one request. asked counts this run's uses of each key.
	memory memory
	asked  map[string]int
}

// staged is the state that a transaction leaves a key in.
type staged struct {
	Target
	body    []byte
	deleted bool
	claims  []string
	// defines are the kinds of a CustomResourceDefinition, once they have been asked for.
	defines []*kinds.Kind
}

func newTx(ctx context.Context, p *Pipeline, request Request, earlier memory) *Tx {
	return &Tx{
		ctx: ctx, pipeline: p, request: request,
		read: map[string]*replica.Object{}, guards: map[store.Guard]struct{}{},
		staged: map[string]*staged{}, results: map[string][]kinds.Object{},
		written: map[string][]string{}, memory: earlier, asked: map[string]int{},
	}
}

// Warn adds to the warnings that the caller gets.
func (tx *Tx) Warn(warning string) {
	// More than anybody reads, and few enough to search.
	const most = 1000
	if len(tx.warnings) < most && !slices.Contains(tx.warnings, warning) {
		tx.warnings = append(tx.warnings, warning)
	}
}

// stored returns a key's version in the replica, the same one each time.
func (tx *Tx) stored(key string) (*replica.Object, error) {
	if object, known := tx.read[key]; known {
		return object, nil
	}
	object, err := tx.pipeline.Replica.Get(tx.ctx, key)
	if err == nil {
		tx.read[key] = object
	}
	return object, err
}

func revisionOf(object *replica.Object) int64 {
	if object == nil {
		return 0
	}
	return object.Revision
}

// current returns an object as the transaction has it so far, or nil.
func (tx *Tx) current(target Target) (*replica.Object, error) {
	key := target.key()
	stored, err := tx.stored(key)
	switch own := tx.staged[key]; {
	case err != nil, own != nil && own.deleted:
		return nil, err
	case own != nil:
		return &replica.Object{Record: store.Record{Key: key, Revision: revisionOf(stored), Body: own.body}}, nil
	}
	return stored, nil
}

// Get returns a copy of an object as the transaction has it so far, or nil. It authorizes nothing.
func (tx *Tx) Get(target Target) (kinds.Object, error) {
	current, err := tx.current(target)
	if current == nil {
		return nil, err
	}
	return current.Decode(target.Kind)
}

// metadata is a cheaper Get.
func (tx *Tx) metadata(target Target) (*metav1.ObjectMeta, error) {
	current, err := tx.current(target)
	if current == nil {
		return nil, err
	}
	return current.Metadata()
}

// Scan returns the stored objects of a selection. It authorizes nothing.
func (tx *Tx) Scan(selection replica.Selection) ([]*replica.Object, error) {
	tx.noteScan(selection.Kind.Resource())
	list, err := tx.pipeline.Replica.List(tx.ctx, replica.Query{Selection: selection})
	return list.Objects, err
}

func (tx *Tx) noteScan(resources ...string) {
	for _, resource := range resources {
		if !slices.Contains(tx.scanned, resource) {
			tx.scanned = append(tx.scanned, resource)
		}
	}
}

// relyOn makes the commit depend on a key that was read staying as it is.
func (tx *Tx) relyOn(key string) { tx.guards[store.At(key, revisionOf(tx.read[key]))] = struct{}{} }

func (tx *Tx) authorize(verb string, t Target) error {
	return tx.pipeline.Authorizer.Authorize(tx.ctx, tx.request.User, t.Action(verb))
}

// stage records a key's new state. The key has been read.
func (tx *Tx) stage(own *staged) {
	key := own.key()
	if tx.staged[key] == nil {
		resource := own.Kind.Resource()
		tx.order, tx.written[resource] = append(tx.order, key), append(tx.written[resource], key)
	}
	tx.staged[key] = own
}

// result returns a Result whose object will get the revision of target's key.
func (tx *Tx) result(target Target, object kinds.Object, action Action) Result {
	tx.results[target.key()] = append(tx.results[target.key()], object)
	return Result{object, action}
}

// outdated reports whether anything that the transaction read, from the revision began on, has changed.
func (tx *Tx) outdated(began int64) bool {
	source := tx.pipeline.Replica
	if source.Revision() == began {
		return false
	}
	for key, object := range tx.read {
		if now, err := source.Get(tx.ctx, key); err != nil || revisionOf(now) != revisionOf(object) {
			return true
		}
	}
	return len(tx.scanned) > 0 && source.LastChange(tx.scanned...) > began
}

// transaction returns what the store has to do.
func (tx *Tx) transaction() (store.Transaction, error) {
	t := store.Transaction{Actor: tx.request.User.Name, Urgent: tx.request.Reaction, Guards: slices.Collect(maps.Keys(tx.guards))}
	var held, wanted []string
	for _, key := range tx.order {
		own, before := tx.staged[key], tx.read[key]
		if own.deleted && before == nil {
			continue
		}
		write := store.Write{
			Key: key, Body: own.body, Deleted: own.deleted, Origin: store.OwnOrigin,
			Encrypted: own.Kind == kinds.Secret, Brief: replica.Brief(own.Kind),
		}
		if tx.request.Reaction {
			write.Cause, write.Origin = own.Cause, own.Origin
		}
		if before != nil {
			write.PrevRevision, write.PrevBody = before.Revision, before.Body
			if own.Kind.Claims != nil {
				attributes, err := before.Attributes(own.Kind)
				if err != nil {
					return t, err
				}
				held = append(held, attributes.Claims...)
			}
		}
		t.Urgent = t.Urgent && write.Brief
		wanted = append(wanted, own.claims...)
		t.Writes = append(t.Writes, write)
	}
	t.Take, t.Release = difference(wanted, held), difference(held, wanted)
	return t, nil
}

func difference(a, b []string) []string { return sets.List(sets.New(a...).Delete(b...)) }

func (tx *Tx) committed(t store.Transaction, first int64) {
	for i, write := range t.Writes {
		for _, object := range tx.results[write.Key] {
			object.SetResourceVersion(formatRevision(first + int64(i)))
		}
	}
}
