// Package server puts a gateway together from its parts, and runs it.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"wherry.dev/wherry/services/gateway/admission"
	"wherry.dev/wherry/services/gateway/admission/extension"
	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/bus"
	"wherry.dev/wherry/services/gateway/census"
	"wherry.dev/wherry/services/gateway/custom"
	"wherry.dev/wherry/services/gateway/h2"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/limits"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/recovery"
	"wherry.dev/wherry/services/gateway/registry"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/rest"
	"wherry.dev/wherry/services/gateway/rpc"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/gateway/system"
	"wherry.dev/wherry/services/gateway/tracing"
	"wherry.dev/wherry/services/gateway/views"
	"wherry.dev/wherry/services/internal/console"
)

// drainTimeout is how long requests that are under way get to finish at shutdown.
const drainTimeout = 5 * time.Second

// gateway is the parts of one run.
type gateway struct {
	Config
	secrets   secrets
	pipeline  *pipeline.Pipeline
	bus       *bus.Bus
	readiness *readiness.Monitor
	tracer    *tracing.Tracer
	tokens    *auth.Tokens
	audit     *audit.Log
	census    *census.Census
	recovery  *recovery.Recovery
	outward
	sessions    *console.Sessions
	keeper      *system.Keeper
	definitions *custom.Definitions
}

// Listeners are where a gateway serves HTTPS, gRPC and the console's plain HTTP.
type Listeners struct{ API, RPC, Console net.Listener }

// Run serves until ctx ends.
func Run(ctx context.Context, config Config, listeners Listeners) (err error) {
	g := &gateway{Config: config}
	if g.secrets, err = config.readSecrets(); err != nil {
		return err
	}
	if g.sessions, err = console.NewSessions(g.secrets.authority.Key); err != nil {
		return err
	}
	if g.audit, err = audit.Open(audit.Config{Dir: config.AuditDir, Bytes: config.AuditBytes, PolicyFile: filepath.Join(config.Credentials, "audit-policy.yaml")}); err != nil {
		return err
	}
	defer g.audit.Close()
	var database *store.Store
	var objects *replica.Replica
	if err := g.awaitPostgres(ctx, listeners.API, func() (err error) {
		if database, err = store.Open(ctx, g.storeConfig()); err != nil {
			return err
		}
		if objects, err = replica.New(ctx, database); err != nil {
			database.Close()
		}
		return err
	}); err != nil {
		return err
	}
	defer database.Close()
	authorizer := &auth.Authorizer{Replica: objects}
	if g.tokens, err = auth.NewTokens(objects, g.secrets.authority.Key); err != nil {
		return err
	}
	g.pipeline = &pipeline.Pipeline{Store: database, Replica: objects, Kinds: registry.New(kinds.All), Authorizer: authorizer}
	g.connectOutward()
	g.pipeline.Admission = admission.Chain{Authorizer: authorizer, Extensions: &extension.Extensions{Authorizer: authorizer, Webhooks: g.webhooks}}
	g.definitions = &custom.Definitions{Pipeline: g.pipeline, Webhooks: g.webhooks}
	g.pipeline.Definitions = g.definitions
	g.readiness = readiness.New(objects)
	g.tracer = tracing.New(g.pipeline, g.readiness)
	g.keeper = &system.Keeper{Pipeline: g.pipeline, Port: portOf(listeners.API)}
	if g.bus, err = bus.Connect(bus.Config{URL: config.NATSURL, Password: g.secrets.natsPassword, IssuerSeed: g.secrets.natsSeed}, g.hear); err != nil {
		return err
	}
	defer g.bus.Close()
	g.census = g.newCensus(listeners.API)

	// The store and the replica outlive ctx, so that requests under way can finish.
	core, stopCore := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer stopCore()
	running.Go(func() { database.Run(core, g.committed) })
	running.Go(func() { objects.Run(core, g.bus.Company) })
	g.prepareRecovery()
	if err := g.awaitPostgres(ctx, listeners.API, func() error {
		return cmp.Or(g.keeper.Ensure(ctx), g.keeper.UpdateRoles(ctx), g.definitions.Refresh(ctx), g.prepareOutward(ctx), g.recovery.Lineage.Load(ctx))
	}); err != nil {
		return err
	}
	return g.serve(ctx, listeners)
}

func (g *gateway) committed(changes []store.Change) {
	g.pipeline.Replica.Absorb(changes)
	g.bus.Committed(changes[len(changes)-1].Revision)
	tell(changes)
}

func (g *gateway) hear(news bus.News) {
	if news.Reporter == "" {
		g.pipeline.Replica.Announce(news.Revision)
	} else {
		g.readiness.Report(news.Reporter, news.Revision)
	}
}

func (g *gateway) serve(ctx context.Context, listeners Listeners) error {
	group, ctx := errgroup.WithContext(ctx)
	started := g.pipeline.Replica.Revision()
	api, services := g.apiServer(ctx), g.rpcServer()
	g.registerOutward(services)
	group.Go(func() error {
		if err := api.ServeTLS(g.Limits.TimeHeaders(api, h2.Install(api, listeners.API)), "", ""); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serving HTTPS: %w", err)
		}
		return nil
	})
	group.Go(func() error { return services.Serve(listeners.RPC) })
	group.Go(func() error { return g.serveConsole(ctx, listeners.Console, api.Handler) })
	group.Go(func() error { g.keeper.Run(ctx); return nil })
	group.Go(func() error { g.definitions.Run(ctx); return nil })
	group.Go(func() error { g.runOutward(ctx); return nil })
	group.Go(func() error { return g.census.Run(ctx) })
	group.Go(func() error { g.tracer.Run(ctx); return nil })
	group.Go(func() error { g.recovery.Lineage.Run(ctx); return nil })
	group.Go(func() error { g.trim(ctx); return nil })
	group.Go(func() error { g.keepCredentials(ctx); return nil })
	group.Go(func() error { return g.announceUsable(ctx, started) })
	slog.Info("serving", "https", listeners.API.Addr().String(), "grpc", listeners.RPC.Addr().String(), "revision", started)

	<-ctx.Done()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if api.Shutdown(draining) != nil {
		_ = api.Close()
	}
	// The services' streams never end by themselves, and each service settles its own lost commits.
	services.Stop()
	return group.Wait()
}

func (g *gateway) apiServer(draining context.Context) *http.Server {
	api := &rest.API{
		Pipeline: g.pipeline, Components: g.components(), Gate: &limits.Gate{Limits: g.Limits}, Audit: g.audit,
		Authenticator: &auth.Authenticator{Tokens: g.tokens, Authorizer: g.pipeline.Authorizer, AdministratorToken: g.reader("token")},
		Readiness:     g.readiness, Draining: draining, Census: g.census, Recovery: g.recovery,
	}
	api.Tracer = g.tracer
	api.Console = rest.Console{Sessions: g.sessions, Address: g.ConsoleAddress}
	g.lend(api)
	return &http.Server{
		Handler: api.Handler(), TLSConfig: g.recovery.Lineage.Extend(g.secrets.own.ServerTLS()),
		IdleTimeout: 90 * time.Second,
		// Most of these are port scans and clients that do not know the CA.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
}

func (g *gateway) rpcServer() *grpc.Server {
	published := views.New(g.pipeline.Replica, g.pipeline.Kinds, rand.Text()[:10], g.bus.Publish)
	g.census.Views = published
	return rpc.NewServer(g.secrets.own.ServerTLS(),
		&rpc.Objects{Pipeline: g.pipeline, Views: published, Audit: g.audit},
		&rpc.Feed{Views: published, Bus: g.bus, Readiness: g.readiness, ReachedAt: g.keeper.ReachedAt},
		&rpc.Certificates{Authority: g.secrets.authority}, g.streams)
}

func portOf(listener net.Listener) int32 {
	address, _ := listener.Addr().(*net.TCPAddr)
	return int32(address.AddrPort().Port())
}
