package service

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// A burst begins when two collections come within burstGap, and ends when less than headroom is
	// allocated in burstEnd.
	burstGap = 500 * time.Millisecond
	burstEnd = 5 * time.Second
	// headroom is the least that the heap may grow between two collections of a burst. Go would allow
	// a small heap only its own size, and collect many times a second.
	headroom = 48 << 20
	// usualPercent is Go's own GOGC.
	usualPercent = 100
)

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// nextCollection returns a channel that is closed when garbage has been collected.
func nextCollection() <-chan struct{} {
	collected := make(chan struct{})
	runtime.AddCleanup(new([32]byte), func(c chan struct{}) { close(c) }, collected)
	return collected
}

// pace trades memory for speed during bursts of work, of which the start is one, unless GOGC is set.
func pace(ctx context.Context) {
	for os.Getenv("GOGC") == "" && ctx.Err() == nil {
		rideBurst(ctx)
		debug.SetGCPercent(usualPercent)
		debug.FreeOSMemory()
		awaitBurst(ctx)
	}
}

func awaitBurst(ctx context.Context) {
	for last := (time.Time{}); ; last = time.Now() {
		select {
		case <-nextCollection():
			if time.Since(last) < burstGap {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func rideBurst(ctx context.Context) {
	const allocations, smallestHeap = "/gc/heap/allocs:bytes", 4 << 20
	tick := time.NewTicker(burstEnd)
	defer tick.Stop()
	for allocated := readMetric(allocations); ; {
		debug.SetGCPercent(max(usualPercent, int(100*headroom/max(readMetric("/gc/heap/live:bytes"), smallestHeap))))
		select {
		case <-nextCollection():
		case <-tick.C:
			before := allocated
			if allocated = readMetric(allocations); allocated-before < headroom {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
