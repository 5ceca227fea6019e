// Package views cuts the change log into one ordered stream for each kind of reader, keeps the
// recent part of each, and publishes it.
package views

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/registry"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/feed"
)

// ErrGone means that a cursor cannot be continued from, so its reader needs a new snapshot.
var ErrGone = errors.New("the view no longer reaches back to that revision")

// Views holds the views that somebody is following through this gateway.
type Views struct {
	replica *replica.Replica
	kinds   *registry.Registry
	gateway string
	publish func(subject string, message []byte)

	// mu is taken inside the replica's lock, and outside each view's.
	mu   sync.Mutex
	open map[string]*view
}

// New attaches to a replica. gateway names this run in subjects, and publish may lose messages.
func New(source *replica.Replica, kinds *registry.Registry, gateway string, publish func(subject string, message []byte)) *Views {
	v := &Views{replica: source, kinds: kinds, gateway: gateway, publish: publish, open: map[string]*view{}}
	source.Attach(v)
	return v
}

// Subscription keeps a view published until it is closed.
type Subscription struct {
	Subject   string
	Revision  int64
	Resources []*wherryv1.Resource
	// Ended is closed when the view cannot go on, and its readers must subscribe again.
	Ended <-chan struct{}
	// Close says that the reader has gone.
	Close func()
}

// Subscribe opens a view, and returns what it shows at the subscription's revision.
func (v *Views) Subscribe(ctx context.Context, name string) (Subscription, []*wherryv1.Change, error) {
	// A service that has just written through another gateway must not be shown an older state.
	if err := v.replica.Sync(ctx); err != nil {
		return Subscription{}, nil, err
	}
	served := v.kinds.Changed()
	fresh, err := v.lensFor(name)
	if err != nil {
		return Subscription{}, nil, err
	}
	subscription := Subscription{Resources: fresh.resources()}
	var names []string
	for _, resource := range subscription.Resources {
		names = append(names, resource.GetName())
	}
	var shown []sighting
	err = v.replica.Inspect(ctx, names, func(now replica.Tables) {
		shown = fresh.snapshot(now)
		joined := v.join(name, fresh, now.Revision(), served)
		subscription.Subject, subscription.Revision, subscription.Ended = joined.subject, now.Revision(), joined.ended
		subscription.Close = func() { v.leave(name, joined) }
	})
	objects := make([]*wherryv1.Change, len(shown))
	for i, s := range shown {
		objects[i] = s.change(subscription.Revision)
	}
	return subscription, objects, err
}

func (v *Views) lensFor(name string) (lens, error) {
	if node, ok := strings.CutPrefix(name, feed.NodeViewPrefix); ok {
		return newNodeLens(node), nil
	}
	switch name {
	case feed.ControllerView:
		return controllerLens(v.kinds.Stored()), nil
	case feed.SchedulerView:
		return schedulerLens, nil
	case feed.ProxyView:
		return newCertificateLens(proxyLens), nil
	case feed.PortsView:
		return portsLens, nil
	}
	return nil, fmt.Errorf("there is no view %q", name)
}

// join adds a reader to a view, which fresh starts if it is not open. served is closed once the
// kinds are no longer those that fresh was made for.
func (v *Views) join(name string, fresh lens, revision int64, served <-chan struct{}) *view {
	v.mu.Lock()
	defer v.mu.Unlock()
	joined := v.open[name]
	if joined == nil {
		joined = newView(fmt.Sprintf("feed.%s.%s", v.gateway, name), fresh, revision)
		v.open[name] = joined
		go joined.run(name, v.publish)
		if name == feed.ControllerView {
			go v.endOn(served, name, joined)
		}
	}
	joined.readers++
	return joined
}

func (v *Views) endOn(signal <-chan struct{}, name string, ending *view) {
	select {
	case <-signal:
		v.mu.Lock()
		defer v.mu.Unlock()
		v.end(name, ending)
	case <-ending.ended:
	}
}

func (v *Views) leave(name string, left *view) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if left.readers--; left.readers == 0 {
		v.end(name, left)
	}
}

func (v *Views) end(name string, ending *view) {
	if v.open[name] == ending {
		delete(v.open, name)
		close(ending.ended)
	}
}

func (v *Views) find(name string) *view {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.open[name]
}

// Refill returns what follows a cursor. With wait, it holds an empty answer back for a heartbeat.
func (v *Views) Refill(ctx context.Context, name, subject string, after int64, wait bool) (*wherryv1.Interval, error) {
	source := v.find(name)
	if source == nil || source.subject != subject {
		return nil, ErrGone
	}
	if wait {
		source.await(ctx.Done(), after, feed.Heartbeat)
	}
	interval, _, err := source.after(after, refillBytes)
	return interval, err
}

// Flush has a view's readers told of a revision at once, even if nothing in it concerns them.
func (v *Views) Flush(name string, revision int64) {
	if source := v.find(name); source != nil {
		source.flush(revision)
	}
}

// Observe implements replica.Observer.
func (v *Views) Observe(transaction []*replica.Event, now replica.Tables) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, open := range v.open {
		open.record(open.lens.observe(transaction, now), now.Revision())
	}
}

// Reset implements replica.Observer.
func (v *Views) Reset() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for name, open := range v.open {
		v.end(name, open)
	}
}
