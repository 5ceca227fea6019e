package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"wherry.dev/wherry/services/gateway/issuer"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/rest"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/reconcile"
	"wherry.dev/wherry/services/internal/service"
)

const (
	// complainEvery is how often a long wait at start says what it is for.
	complainEvery = 10 * time.Second
	keysEvery     = 5 * time.Second
	trimEvery     = 30 * time.Second
)

func (g *gateway) trim(ctx context.Context) {
	for service.Pause(ctx, trimEvery) {
		if err := g.pipeline.Store.Trim(ctx, g.Retention, time.Now()); err != nil && ctx.Err() == nil {
			slog.Warn("the change log will be trimmed next time", "error", err)
		}
	}
}

// keepCredentials renews the gateway's certificate, issues others' and follows the storage key.
func (g *gateway) keepCredentials(ctx context.Context) {
	own, authority := g.secrets.own, g.secrets.authority
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		own.Keep(ctx, func(context.Context) ([]byte, error) { return authority.Renew(own.Certificate(), pki.Lifetime) })
	})
	running.Go(func() { (&issuer.Issuer{Pipeline: g.pipeline, Authority: authority, Tokens: g.tokens}).Run(ctx) })
	for service.Pause(ctx, keysEvery) {
		if err := g.pipeline.Store.KeepKeys(ctx); err != nil && !errors.Is(err, store.ErrUnavailable) {
			slog.Error("could not check the storage key", "error", err)
		}
	}
}

func (g *gateway) components() []rest.Check {
	leader := func(lease string) func(context.Context) error {
		return func(ctx context.Context) error {
			leading, err := g.readiness.Leading(ctx, lease, 0)
			if err == nil && !leading {
				return fmt.Errorf("nobody has renewed the Lease kube-system/%s lately", lease)
			}
			return err
		}
	}
	return []rest.Check{
		{Name: "controller-manager", Run: leader(reconcile.ControllerLease)},
		{Name: "nats", Run: g.bus.Ping},
		{Name: "postgres", Run: g.pipeline.Replica.Sync},
		{Name: "scheduler", Run: leader(reconcile.SchedulerLease)},
	}
}

func (g *gateway) announceUsable(ctx context.Context, started int64) error {
	cluster := readiness.Cluster{Nodes: g.Nodes, Started: started, Connected: g.streams.Connected}
	for g.Usable != nil && ctx.Err() == nil {
		patience, cancel := context.WithTimeout(ctx, complainEvery)
		missing, err := g.readiness.AwaitUsable(patience, cluster)
		if err != nil {
			<-patience.Done()
		}
		cancel()
		if err == nil && len(missing) == 0 {
			slog.Info("the cluster is usable")
			return g.Usable()
		}
		if ctx.Err() == nil {
			slog.Warn("the cluster is not usable yet", "missing", missing, "error", err)
		}
	}
	return nil
}
