package census

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	greetEvery = 2 * time.Second
	// A gateway that knows of no other can afford to wait, since a newcomer greets first.
	loneGreetEvery = 30 * time.Second
)

type greeting struct {
	Replica string `json:"replica"`
	Leaving bool   `json:"leaving,omitempty"`
}

// withMetrics is the question that asks for them. Any other asks for the rest alone.
var withMetrics = []byte("metrics")

// Run keeps this gateway known to the others, and answers them, until ctx ends.
func (c *Census) Run(ctx context.Context) error {
	err := c.Bus.Meet(c.Replica, c.greeted, func(question []byte) []byte {
		// Metrics compress tenfold, and a message has room for 1 MB. Writing to memory cannot fail.
		var answer bytes.Buffer
		compressor, _ := gzip.NewWriterLevel(&answer, gzip.BestSpeed)
		_ = json.NewEncoder(compressor).Encode(c.own(ctx, bytes.Equal(question, withMetrics)))
		_ = compressor.Close()
		return answer.Bytes()
	})
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		pause := loneGreetEvery
		accompanied, changed := c.Bus.Company()
		if c.greet(false); accompanied {
			pause = greetEvery
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	c.greet(true)
	return nil
}

func (c *Census) greet(leaving bool) {
	message, _ := json.Marshal(greeting{c.Replica, leaving}) // A string and a boolean always encode.
	c.Bus.Greet(message)
}

func (c *Census) greeted(message []byte) {
	var peer greeting
	if json.Unmarshal(message, &peer) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.peers == nil {
		c.peers = map[string]time.Time{}
	}
	if _, known := c.peers[peer.Replica]; !known && !peer.Leaving {
		c.greet(false)
	}
	if c.peers[peer.Replica] = time.Now(); peer.Leaving {
		delete(c.peers, peer.Replica)
	}
}

func (c *Census) knownPeers() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.peers, func(_ string, heard time.Time) bool { return time.Since(heard) > missedFor })
	return slices.Collect(maps.Keys(c.peers))
}

func (c *Census) askPeer(ctx context.Context, peer string, metrics bool) (found []finding) {
	// It needs time to wait for its own services.
	ctx, cancel := context.WithTimeout(ctx, patience+time.Second)
	defer cancel()
	var question []byte
	if metrics {
		question = withMetrics
	}
	answer, err := c.Bus.Ask(ctx, peer, question)
	var plain *gzip.Reader
	if err == nil {
		plain, err = gzip.NewReader(bytes.NewReader(answer))
	}
	if err == nil {
		err = json.NewDecoder(plain).Decode(&found)
	}
	if err != nil {
		return []finding{down(identity{gateway, peer}, fmt.Sprintf("it and its services cannot be asked over NATS (%v)", err))}
	}
	return found
}
