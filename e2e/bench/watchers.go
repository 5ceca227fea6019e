package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/debug"
	"time"
)

const (
	watchers = 100
	// The watchers of one change are slow together, so the p99 rests on a hundredth of the changes.
	changes = 3000
)

// sighting is one watcher's news of the next change.
type sighting struct {
	at  time.Time
	err error
}

// fanOut times a change from the sending of its request to each watcher's having it. The next is sent
// when all have the last.
func fanOut(ctx context.Context, c *cluster) error {
	const path = "/api/v1/namespaces/watchers/configmaps"
	if err := c.namespace(ctx, "watchers"); err != nil {
		return err
	}
	all, err := c.clients(ctx, 1+watchers)
	if err != nil {
		return err
	}
	defer all.close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	seen := make(chan sighting, 2*watchers)
	for _, watcher := range all[1:] {
		events, err := watcher.open(ctx, http.MethodGet, path+"?watch=true&labelSelector=app%3Dbench", nil)
		if err != nil {
			return err
		}
		go follow(events, seen)
	}

	// A collection here would be the slowest hundredth of either side.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	delays := make([]float64, 0, changes*watchers)
	for i := range 1 + changes {
		method, target, body := http.MethodPut, path+"/watched", configMap("watched", string(markOf(i))+kibibyte(i))
		if i == 0 {
			method, target = http.MethodPost, path
		}
		sent := time.Now()
		if _, err := all[0].call(ctx, method, target, body); err != nil {
			return err
		}
		for range watchers {
			one := <-seen
			if one.err != nil {
				return one.err
			}
			// The creation only shows that every watch is under way.
			if i > 0 {
				delays = append(delays, milliseconds(one.at.Sub(sent)))
			}
		}
	}
	c.record(watchersRow, quantile(delays, 0.99))
	return nil
}

func markOf(change int) []byte { return fmt.Appendf(nil, "change %d:", change) }

// follow expects every change, once and in order.
func follow(events io.ReadCloser, seen chan<- sighting) {
	defer events.Close()
	lines := bufio.NewReaderSize(events, 16<<10)
	for i := range 1 + changes {
		line, err := lines.ReadSlice('\n')
		at := time.Now()
		if err == nil && !bytes.Contains(line, markOf(i)) {
			err = fmt.Errorf("a watcher was due change %d, and got %s", i, line)
		}
		if seen <- (sighting{at, err}); err != nil {
			return
		}
	}
}
