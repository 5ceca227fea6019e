package main

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"wherry.dev/wherry/services/internal/service"
)

const (
	checkEvery   = time.Second
	checkTimeout = 1500 * time.Millisecond
	// abandonAfter is how long a gateway keeps its connections while it is not ready and another is.
	// Clients keep a connection for as long as it is open, whatever it answers.
	abandonAfter = 3 * time.Second
)

type balancer struct {
	// find returns the gateways' addresses.
	find func(context.Context) ([]string, error)

	mu       sync.Mutex
	gateways []*gateway
}

// gateway is what the balancer knows of one address, under its lock.
type gateway struct {
	address string
	ready   bool
	// needed is when it was last ready, or no other was.
	needed time.Time
	// connections last until abandon is called.
	connections context.Context
	abandon     context.CancelFunc
}

// The check sends no secret, and clients verify the gateway for themselves.
var checker = &http.Client{Timeout: checkTimeout, Transport: &http.Transport{
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, IdleConnTimeout: time.Minute,
}}

func isReady(address string) bool {
	response, err := checker.Get("https://" + address + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}

func (b *balancer) watch(ctx context.Context) {
	for b.check(ctx, time.Now()); service.Pause(ctx, checkEvery); {
		b.check(ctx, time.Now())
	}
}

func (b *balancer) check(ctx context.Context, now time.Time) {
	lookup, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	addresses, err := b.find(lookup)
	if err != nil {
		return
	}
	ready := make([]bool, len(addresses))
	var checking sync.WaitGroup
	for i, address := range addresses {
		checking.Go(func() { ready[i] = isReady(address) })
	}
	checking.Wait()

	b.mu.Lock()
	defer b.mu.Unlock()
	for _, address := range addresses {
		if !slices.ContainsFunc(b.gateways, func(g *gateway) bool { return g.address == address }) {
			connections, abandon := context.WithCancel(ctx)
			b.gateways = append(b.gateways, &gateway{address: address, needed: now, connections: connections, abandon: abandon})
		}
	}
	b.gateways = slices.DeleteFunc(b.gateways, func(g *gateway) bool {
		i := slices.Index(addresses, g.address)
		if is := i >= 0 && ready[i]; is != g.ready {
			g.ready = is
			slog.Info("a gateway's state has changed", "address", g.address, "ready", is)
		}
		if g.ready || !slices.Contains(ready, true) {
			g.needed = now
		}
		lost := now.Sub(g.needed) >= abandonAfter
		if lost {
			g.abandon()
		}
		return lost
	})
}

// inOrder returns the ready gateways, shuffled, and then the others, which can at least say what is wrong.
func (b *balancer) inOrder() []gateway {
	b.mu.Lock()
	defer b.mu.Unlock()
	var ready, others []gateway
	for _, i := range rand.Perm(len(b.gateways)) {
		if g := *b.gateways[i]; g.ready {
			ready = append(ready, g)
		} else {
			others = append(others, g)
		}
	}
	return append(ready, others...)
}
