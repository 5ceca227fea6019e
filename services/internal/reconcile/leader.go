package reconcile

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
)

// The Leases, in kube-system, that the replicas of each service compete for.
const (
	ControllerLease = "kube-controller-manager"
	SchedulerLease  = "kube-scheduler"
)

// Service is a set of controllers that share a view and a leader.
type Service struct {
	View, Lease string
	Controllers []Controller
}

// Serve runs the service as a process of a cluster does, until ctx ends.
func (s Service) Serve(ctx context.Context) error {
	// A restarted container keeps its host name, and so takes its own Lease back at once.
	holder, err := os.Hostname()
	if err != nil {
		return fmt.Errorf("naming this replica: %w", err)
	}
	gateway, err := client.Dial(client.FromEnvironment())
	if err != nil {
		return err
	}
	defer gateway.Close()
	go gateway.Attend(ctx, client.Answers{})
	s.Run(ctx, gateway, holder)
	return nil
}

// Run follows the view, and runs the controllers whenever holder leads, until ctx ends.
func (s Service) Run(ctx context.Context, gateway *client.Client, holder string) {
	r := &replica{Service: s, gateway: gateway}
	r.cache.OnChange = r.dispatch
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { gateway.Follow(ctx, s.View, &r.cache) })

	election := candidate{cache: &r.cache, gateway: gateway, lease: s.Lease, holder: holder, news: &r.news}
	for {
		term, err := election.campaign(ctx)
		if err != nil {
			return
		}
		slog.Info("leading", "lease", s.Lease, "term", term)
		err = r.lead(ctx, election, term)
		if ctx.Err() != nil {
			election.resign(ctx, term)
			return
		}
		slog.Warn("the term is over", "lease", s.Lease, "term", term, "reason", err)
		// A write that always fails must not turn into a flood of terms.
		service.Pause(ctx, campaignEvery)
	}
}

type replica struct {
	Service
	gateway *client.Client
	cache   cache.Cache
	news    news
	// loops is nil between terms.
	loops atomic.Pointer[[]*loop]
}

func (r *replica) dispatch(s *cache.State, changes []cache.Change) {
	counting := false
	for _, controller := range r.Controllers {
		if controller.Observe != nil {
			for _, change := range changes {
				controller.Observe(change)
			}
		}
		counting = counting || controller.Counting != nil && controller.Counting()
	}
	if r.news.counting.Swap(counting) != counting {
		r.news.came.Raise()
	}
	for _, change := range changes {
		if change.Ref == cache.Leases.Ref(metav1.NamespaceSystem, r.Lease) {
			r.news.hear(change)
		}
	}
	if loops := r.loops.Load(); loops != nil {
		for _, l := range *loops {
			for _, change := range changes {
				l.notice(s, change)
			}
		}
	}
}

// lead runs the controllers for one term. Any write whose outcome is unknown ends it: the next
// term's first commit settles whether that write landed.
func (r *replica) lead(ctx context.Context, election candidate, term int64) error {
	loops := make([]*loop, len(r.Controllers))
	for i, controller := range r.Controllers {
		loops[i] = newLoop(controller, &r.cache, r.gateway, term)
	}
	r.cache.Read(func(s *cache.State) {
		r.loops.Store(&loops)
		for change := range s.Everything() {
			for _, l := range loops {
				l.notice(s, change)
			}
		}
	})
	defer r.loops.Store(nil)
	defer r.gateway.Vitals.Lead(depths(loops))()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return election.hold(ctx, term) })
	for _, l := range loops {
		context.AfterFunc(ctx, l.queue.ShutDown)
		for range workers {
			group.Go(func() error { return l.work(ctx) })
		}
	}
	return group.Wait()
}
