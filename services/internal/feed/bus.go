package feed

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// Connect returns a NATS connection that keeps trying for as long as it is open, whether or not
// the server is there yet.
func Connect(url string, options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(url, append([]nats.Option{
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		// A server that has stopped answering is left for another of its cluster. Changes come over gRPC meanwhile.
		nats.PingInterval(30 * time.Second),
		// NATS asks a gateway about each subscriber, and refuses it while none is connected.
		nats.IgnoreAuthErrorAbort(),
		// What could not be sent at once is stale, and is refilled from the gateway anyway.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			slog.Debug("NATS reported an error", "error", err)
		}),
	}, options...)...)
}

// listen delivers a subscription's messages until ctx ends, and nil when the connection drops.
// Messages that the reader has no room for are lost, like any others that NATS loses.
func listen(ctx context.Context, url string, subscription *wherryv1.Subscription, messages chan<- []byte) {
	offer := func(message []byte) {
		select {
		case messages <- message:
		default:
		}
	}
	conn, err := Connect(url, nats.Token(subscription.GetTicket()),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { offer(nil) }))
	if err == nil {
		defer conn.Close()
		_, err = conn.Subscribe(subscription.GetSubject(), func(m *nats.Msg) { offer(m.Data) })
	}
	if err != nil {
		slog.Warn("cannot use NATS, so changes come over gRPC; check NATS_URL", "error", err)
	}
	<-ctx.Done()
}
