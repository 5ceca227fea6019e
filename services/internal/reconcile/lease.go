package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
)

// The Lease only decides who should lead. Safety comes from the term that guards each write, so
// it can be short, and a leader that is late to renew it need not stop.
//
// Each renewal is a commit, so a term begins with a long Lease. A replica that stands by shortens it.
const (
	// LongLease and ShortLease are renewed when half of them has passed.
	LongLease  = 15 * time.Second
	ShortLease = 3 * time.Second
	// campaignEvery is how often a candidate looks at the Lease.
	campaignEvery = 200 * time.Millisecond
	// resignTimeout keeps an absent gateway from holding up a shutdown.
	resignTimeout = time.Second
)

var errDeposed = errors.New("another replica holds the Lease")

// candidate is one replica's part in the election.
type candidate struct {
	cache   *cache.Cache
	gateway *client.Client
	lease   string
	holder  string
	*news
}

// news is what a leader hears that bears on when it renews.
type news struct {
	came service.Signal
	// counting says that a controller tells the time by the Lease.
	counting atomic.Bool
	// resubscribed says that the gateway may be a new one, which believes only renewals that it has seen.
	resubscribed atomic.Bool
}

func (n *news) hear(c cache.Change) {
	// Only a snapshot tells of an object that has not changed.
	if c.Before != nil && c.After != nil && c.Before.GetResourceVersion() == c.After.GetResourceVersion() {
		n.resubscribed.Store(true)
	}
	n.came.Raise()
}

// current returns a copy of the Lease, which has no resourceVersion if it does not exist yet.
func (c candidate) current() *coordinationv1.Lease {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: c.lease}}
	c.cache.Read(func(s *cache.State) {
		if stored, ok := cache.Leases.Get(s, lease.Namespace, lease.Name); ok {
			lease = stored.DeepCopy()
		}
	})
	return lease
}

func holderOf(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

func durationOf(lease *coordinationv1.Lease) time.Duration {
	return min(max(ShortLease, Seconds(int64(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)))), LongLease)
}

func lasting(lease *coordinationv1.Lease, d time.Duration) *coordinationv1.Lease {
	lease.Spec.LeaseDurationSeconds = new(int32(d / time.Second))
	return lease
}

// campaign waits to take the Lease, and returns the new term once the cache has reached it.
// From then on, no write of an earlier term can land unseen.
func (c candidate) campaign(ctx context.Context) (int64, error) {
	if err := c.cache.Reach(ctx, 1); err != nil {
		return 0, err
	}
	// Expiry is judged by how long this replica has seen no renewal, so clocks need not agree.
	var seen string
	var since time.Time
	for {
		lease := c.current()
		if lease.ResourceVersion != seen {
			seen, since = lease.ResourceVersion, time.Now()
		}
		if holder := holderOf(lease); holder == "" || holder == c.holder || time.Since(since) > durationOf(lease) {
			term, err := c.gateway.BeginTerm(ctx, c.claim(lasting(lease, LongLease)))
			if err == nil {
				return term, c.cache.Reach(ctx, term)
			}
			slog.Debug("could not take the Lease", "lease", c.lease, "error", err)
		} else if durationOf(lease) > ShortLease {
			if _, err := c.gateway.Do(ctx, client.Update(lasting(lease, ShortLease))); err != nil {
				slog.Debug("could not shorten the Lease", "lease", c.lease, "error", err)
			}
		}
		if !service.Pause(ctx, campaignEvery) {
			return 0, ctx.Err()
		}
	}
}

// claim returns the write that takes or renews lease.
func (c candidate) claim(lease *coordinationv1.Lease) client.Write {
	now := metav1.NowMicro()
	if holderOf(lease) != c.holder {
		lease.Spec.HolderIdentity, lease.Spec.AcquireTime = &c.holder, &now
		lease.Spec.LeaseTransitions = new(ptr.Deref(lease.Spec.LeaseTransitions, -1) + 1)
	}
	lease.Spec.RenewTime = &now
	if lease.ResourceVersion == "" {
		return client.Create(lease)
	}
	return client.Update(lease)
}

// hold renews the Lease until the term is over, and returns why it is.
func (c candidate) hold(ctx context.Context, term int64) error {
	for renewed := time.Now(); ctx.Err() == nil; {
		came, lease := c.came.Next(), c.current()
		if holderOf(lease) != c.holder {
			return errDeposed
		}
		period := durationOf(lease) / 2
		if c.counting.Load() {
			period = ShortLease / 2
		}
		if wait := period - time.Since(renewed); wait > 0 && !c.resubscribed.Swap(false) {
			select {
			case <-came:
			case <-time.After(wait):
			case <-ctx.Done():
			}
			continue
		}
		renewed = time.Now()
		if _, err := c.gateway.Commit(ctx, term, []client.Write{c.claim(lease)}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// resign frees the Lease, so that a successor need not wait for it to run out.
func (c candidate) resign(ctx context.Context, term int64) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resignTimeout)
	defer cancel()
	free := client.Patch(cache.Leases.Ref(metav1.NamespaceSystem, c.lease), []byte(`{"spec":{"holderIdentity":null}}`))
	if _, err := c.gateway.Commit(ctx, term, []client.Write{free}); err != nil {
		slog.Debug("could not free the Lease", "lease", c.lease, "error", err)
	}
}
