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
	// A burst begins with a collection, and ends with a lull: a time in which less than a trickle is allocated.
	lull    = 200 * time.Millisecond
	trickle = 512 << 10
	// afterglow is how much later the garbage of whatever followed a burst is given back too.
	afterglow = 5 * time.Second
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

func allocated() uint64 { return readMetric("/gc/heap/allocs:bytes") }

// nextCollection returns a channel that is closed when garbage has been collected.
func nextCollection() <-chan struct{} {
	collected := make(chan struct{})
	runtime.AddCleanup(new([32]byte), func(c chan struct{}) { close(c) }, collected)
	return collected
}

// pace trades memory for speed during bursts of work, of which the start is one, and gives the memory
// back as soon as they end. It does nothing if GOGC is set.
func pace(ctx context.Context) {
	for os.Getenv("GOGC") == "" && ctx.Err() == nil {
		var again <-chan time.Time
		if rideBurst(ctx) {
			debug.FreeOSMemory()
			again = time.After(afterglow)
		}
		awaitCollection(ctx, again)
	}
}

// awaitCollection gives memory back meanwhile, at the time again, if there is much to give.
func awaitCollection(ctx context.Context, again <-chan time.Time) {
	for before := allocated(); ; again = nil {
		select {
		case <-again:
			if allocated()-before > 4*trickle {
				debug.FreeOSMemory()
			}
			continue
		case <-nextCollection():
		case <-ctx.Done():
		}
		return
	}
}

// rideBurst returns at the next lull, and reports whether there was any work before it.
func rideBurst(ctx context.Context) (worked bool) {
	const smallestHeap = 4 << 20
	defer debug.SetGCPercent(usualPercent)
	for percent := usualPercent; ; worked = true {
		if wanted := max(usualPercent, int(100*headroom/max(readMetric("/gc/heap/live:bytes"), smallestHeap))); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		if before := allocated(); !Pause(ctx, lull) || allocated()-before < trickle {
			return worked
		}
	}
}
