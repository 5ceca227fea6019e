// Package bus is the gateway's side of NATS: it publishes views, exchanges news with the other
// gateways, and tells the server who may subscribe to what. Any message may be lost.
package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/service"
)

const (
	user        = "gateway"
	newsSubject = "gateways.news"
	// stuckAfter is how long a write may wait for a server that takes nothing, before the connection
	// is given up. The client holds its one lock meanwhile, by default for a minute at a time.
	stuckAfter = 2 * time.Second
	// newsBacklog is how much news may wait for such a write.
	newsBacklog = 1024
)

// Config says where NATS is and how to speak for it.
type Config struct {
	URL, Password string
	// IssuerSeed is the account key whose permissions the server accepts.
	IssuerSeed []byte
}

// News is what one gateway tells the others.
type News struct {
	// Reporter is the service that has acted as far as Revision. If it is empty, the gateway has
	// committed that revision.
	Reporter string `json:"reporter,omitempty"`
	Revision int64  `json:"revision"`
}

// Bus is safe for concurrent use, and reconnects by itself.
type Bus struct {
	conn   *nats.Conn
	issuer nkeys.KeyPair
	seed   []byte
	news   chan News
	// committed holds the revision that is next to be announced.
	committed chan int64
	stop      context.CancelFunc
	// accompanied is set for good once another gateway has been heard.
	accompanied atomic.Bool
	company     service.Signal
}

// Connect returns at once, whether or not the server is there. hear gets the other gateways' news.
func Connect(config Config, hear func(News)) (*Bus, error) {
	issuer, err := nkeys.FromSeed(config.IssuerSeed)
	if err != nil {
		return nil, fmt.Errorf("reading the key that signs NATS permissions: %w", err)
	}
	b := &Bus{issuer: issuer, seed: config.IssuerSeed, news: make(chan News, newsBacklog), committed: make(chan int64, 1)}
	connected := func(*nats.Conn) {
		slog.Info("connected to NATS")
		b.company.Raise()
	}
	b.conn, err = feed.Connect(config.URL, nats.UserInfo(user, config.Password), nats.NoEcho(),
		nats.FlusherTimeout(stuckAfter), nats.ReconnectOnFlusherError(),
		nats.ConnectHandler(connected), nats.ReconnectHandler(connected),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if b.company.Raise(); err != nil {
				slog.Warn("lost NATS; changes go over gRPC until it is back", "error", err)
			}
		}))
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS_URL: %w", err)
	}
	open, stop := context.WithCancel(context.Background())
	b.stop = stop
	go b.spread(open)
	_, calloutErr := b.conn.QueueSubscribe(calloutSubject, user, b.admit)
	_, newsErr := b.conn.Subscribe(newsSubject, func(message *nats.Msg) {
		b.meet()
		var news News
		if json.Unmarshal(message.Data, &news) == nil {
			hear(news)
		}
	})
	if err := errors.Join(calloutErr, newsErr); err != nil {
		b.Close()
		return nil, fmt.Errorf("subscribing on NATS: %w", err)
	}
	return b, nil
}

// Close ends the connection.
func (b *Bus) Close() {
	b.stop()
	b.conn.Close()
}

// Ping makes a round trip to the server. ctx must have a deadline.
func (b *Bus) Ping(ctx context.Context) error {
	if !b.conn.IsConnected() {
		return errors.New("the gateway has no connection to NATS")
	}
	return b.conn.FlushWithContext(ctx)
}

// Publish sends a message if the server is there. Its readers notice a loss, and mend it.
func (b *Bus) Publish(subject string, message []byte) { _ = b.conn.Publish(subject, message) }
