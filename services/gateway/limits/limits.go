// Package limits bounds what one identity can have under way, so that a flood costs its sender
// and nobody else.
package limits

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Limits are those of the HTTP API. docs/api.md states the defaults.
type Limits struct {
	// Running is how many of an identity's requests are served at once. Waiting more may wait for
	// their turn, for up to Patience.
	Running, Waiting int
	Patience         time.Duration
	// Bytes is how much of their bodies is worked on at once, since parsing multiplies it. A larger
	// body runs alone.
	Bytes int64
	// Lasting is how many watches, streams and waits an identity may have open.
	Lasting int
	// Header and Body are how long those parts of a request may take to arrive.
	Header, Body time.Duration
}

// Default suits a few thousand pods.
var Default = Limits{Running: 64, Waiting: 448, Patience: 10 * time.Second, Bytes: 8 << 20, Lasting: 1000, Header: 10 * time.Second, Body: time.Minute}

// Gate is safe for concurrent use.
type Gate struct {
	Limits

	mu sync.Mutex
	// accounts has only the identities that have something under way.
	accounts map[string]*account
}

type account struct {
	seats chan struct{}
	bytes *semaphore.Weighted
	// brief counts the requests that are running or waiting.
	brief, lasting int
}

// Pass is one request's share of its identity's limits.
type Pass struct {
	gate     *Gate
	identity string
	account  *account
	lasting  bool
	bytes    int64
}

type passKey struct{}

// Enter returns once a request may run, or a 429. The caller must Leave.
func (g *Gate) Enter(ctx context.Context, identity string, lasting bool) (context.Context, *Pass, error) {
	p, err := g.count(identity, lasting)
	if err != nil || lasting {
		return ctx, p, err
	}
	if err := p.await(ctx); err != nil {
		p.uncount()
		return ctx, nil, err
	}
	return context.WithValue(ctx, passKey{}, p), p, nil
}

func (g *Gate) count(identity string, lasting bool) (*Pass, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := g.accounts[identity]
	if a == nil {
		if g.accounts == nil {
			g.accounts = map[string]*account{}
		}
		a = &account{seats: make(chan struct{}, g.Running), bytes: semaphore.NewWeighted(g.Bytes)}
		g.accounts[identity] = a
	}
	switch {
	case lasting && a.lasting >= g.Lasting:
		return nil, tooMany("user %q has %d watches and streams open, which is the limit; close some", identity, g.Lasting)
	case lasting:
		a.lasting++
	case a.brief >= g.Running+g.Waiting:
		return nil, tooMany("user %q has %d requests under way, which is the limit; send fewer at once", identity, a.brief)
	default:
		a.brief++
	}
	return &Pass{g, identity, a, lasting, 0}, nil
}

func (p *Pass) await(ctx context.Context) error {
	select {
	case p.account.seats <- struct{}{}:
		return nil
	default:
	}
	select {
	case p.account.seats <- struct{}{}:
		return nil
	case <-time.After(p.gate.Patience):
		return tooMany("user %q has had %d other requests running for %s, which is the limit; send fewer at once", p.identity, p.gate.Running, p.gate.Patience)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Leave gives back what Enter took.
func (p *Pass) Leave() {
	if !p.lasting {
		p.account.bytes.Release(p.bytes)
		<-p.account.seats
	}
	p.uncount()
}

func (p *Pass) uncount() {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	if p.lasting {
		p.account.lasting--
	} else {
		p.account.brief--
	}
	if p.account.brief+p.account.lasting == 0 {
		delete(p.gate.accounts, p.identity)
	}
}

// Weigh returns once the request of ctx may read a body of a size, or a 429.
func Weigh(ctx context.Context, size int64) error {
	p, ok := ctx.Value(passKey{}).(*Pass)
	if !ok || p.lasting || p.bytes > 0 {
		return nil
	}
	if size = min(size, p.gate.Bytes); !p.account.bytes.TryAcquire(size) {
		patience, cancel := context.WithTimeout(ctx, p.gate.Patience)
		defer cancel()
		if p.account.bytes.Acquire(patience, size) != nil {
			return tooMany("user %q has had other large requests running for %s; send fewer at once", p.identity, p.gate.Patience)
		}
	}
	p.bytes = size
	return nil
}

// Linger says that the request of ctx has done its work and will now only wait. It then counts as
// a lasting one, if there is room, and holds up no other.
func Linger(ctx context.Context) {
	p, ok := ctx.Value(passKey{}).(*Pass)
	if !ok || p.lasting {
		return
	}
	if lasting, err := p.gate.count(p.identity, true); err == nil {
		p.Leave()
		*p = *lasting
	}
}

func tooMany(format string, arguments ...any) error {
	return apierrors.NewTooManyRequests("Too many requests: "+fmt.Sprintf(format, arguments...), 1)
}
