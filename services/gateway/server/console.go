package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"wherry.dev/wherry/services/internal/console"
)

// serveConsole does not drain: the page asks again for whatever a restart cuts off.
func (g *gateway) serveConsole(ctx context.Context, listener net.Listener, api http.Handler) error {
	server := &http.Server{Handler: console.Handler(g.sessions, api), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 90 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving the console: %w", err)
	}
	return nil
}
