package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"wherry.dev/wherry/services/gateway/rest"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/service"
)

const reconnectPause = 100 * time.Millisecond

func (g *gateway) storeConfig() store.Config {
	return store.Config{
		URL: g.DatabaseURL, Password: g.secrets.postgresPassword,
		WrappingKeys: g.reader("storage.key"), WitnessDir: filepath.Join(g.Credentials, "served"),
	}
}

// awaitPostgres repeats a step of the start for as long as it fails for want of Postgres, which starts
// at the same time as the gateway and may go down at any moment. Clients get 503 meanwhile.
func (g *gateway) awaitPostgres(ctx context.Context, api net.Listener, step func() error) error {
	err := step()
	if !isOutage(err) {
		return err
	}
	if listener, ok := api.(*net.TCPListener); ok {
		defer g.turnAway(listener)()
	}
	for complained := time.Now(); isOutage(err); err = step() {
		if time.Since(complained) > complainEvery {
			slog.Warn("waiting for Postgres", "error", err)
			complained = time.Now()
		}
		if !service.Pause(ctx, reconnectPause) {
			return ctx.Err()
		}
	}
	return err
}

func isOutage(err error) bool {
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrUnknownOutcome)
}

// turnAway answers on a listener until stop, which leaves it open for the real server.
func (g *gateway) turnAway(listener *net.TCPListener) (stop func()) {
	server := &http.Server{
		Handler: http.HandlerFunc(rest.Waiting), TLSConfig: g.secrets.own.ServerTLS(), ReadTimeout: 10 * time.Second,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	// With no connection kept, none is there to be broken under a request at the end.
	server.SetKeepAlivesEnabled(false)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.ServeTLS(borrowed{listener}, "", "") })
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), reconnectPause)
		defer cancel()
		_ = server.Shutdown(ctx)
		serving.Wait()
		_ = listener.SetDeadline(time.Time{})
	}
}

// borrowed is a listener whose Close only ends Accept.
type borrowed struct{ *net.TCPListener }

func (b borrowed) Close() error { return b.SetDeadline(time.Now()) }
