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

// openStore waits for Postgres, which starts at the same time as the gateway or may be down.
// Clients get 503 meanwhile.
func (g *gateway) openStore(ctx context.Context, api net.Listener) (*store.Store, error) {
	config := store.Config{
		URL: g.DatabaseURL, Password: g.secrets.postgresPassword,
		WrappingKeys: g.reader("storage.key"), WitnessDir: filepath.Join(g.Credentials, "served"),
	}
	opened, err := store.Open(ctx, config)
	if !errors.Is(err, store.ErrUnavailable) {
		return opened, err
	}
	if listener, ok := api.(*net.TCPListener); ok {
		defer g.turnAway(listener)()
	}
	for complained := time.Now(); errors.Is(err, store.ErrUnavailable); opened, err = store.Open(ctx, config) {
		if time.Since(complained) > complainEvery {
			slog.Warn("waiting for Postgres", "error", err)
			complained = time.Now()
		}
		if !service.Pause(ctx, reconnectPause) {
			return nil, ctx.Err()
		}
	}
	return opened, err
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
