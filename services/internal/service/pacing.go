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
	// A burst begins with a collection or a Stir, and ends with a lull: a time in which less than a trickle is allocated.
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
func live() uint64      { return readMetric("/gc/heap/live:bytes") }

// nextCollection returns a channel that is closed when garbage has been collected.
func nextCollection() <-chan struct{} {
	collected := make(chan struct{})
	runtime.AddCleanup(new([32]byte), func(c chan struct{}) { close(c) }, collected)
	return collected
}

var stirred = make(chan struct{}, 1)

// Stir says that work has come, which may be the start of a burst.
func Stir() {
	select {
	case stirred <- struct{}{}:
	default:
	}
}

// pace trades memory for speed during bursts of work, of which the start is one, and gives the memory
// back as soon as they end. It does nothing if GOGC is set.
func pace(ctx context.Context) {
	var again <-chan time.Time
	for givenBack := uint64(0); os.Getenv("GOGC") == "" && ctx.Err() == nil; {
		rideBurst(ctx)
		if allocated()-givenBack > max(4*trickle, live()/8) {
			debug.FreeOSMemory()
			givenBack, again = allocated(), time.After(afterglow)
		}
		select {
		case <-nextCollection():
		case <-stirred:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// rideBurst returns at the next lull.
func rideBurst(ctx context.Context) {
	const smallestHeap = 4 << 20
	defer debug.SetGCPercent(usualPercent)
	for percent := usualPercent; ; {
		if wanted := max(usualPercent, int(100*headroom/max(live(), smallestHeap))); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		if before := allocated(); !Pause(ctx, lull) || allocated()-before < trickle {
			return
		}
	}
}
