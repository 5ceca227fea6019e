package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// until waits for a condition, which says with an error why it does not hold yet.
func until(ctx context.Context, what string, condition func() error) error {
	ctx, cancel := context.WithTimeout(ctx, scenarioLimit)
	defer cancel()
	for {
		why := condition()
		if why == nil {
			return nil
		}
		if pause(ctx, 50*time.Millisecond) != nil {
			return fmt.Errorf("gave up waiting until %s: %w", what, why)
		}
	}
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// share has workers do the jobs 0 to jobs-1 between them, and stops at the first error.
func share(ctx context.Context, workers, jobs int, do func(ctx context.Context, worker, job int) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var next atomic.Int64
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			for job := int(next.Add(1)) - 1; job < jobs && ctx.Err() == nil; job = int(next.Add(1)) - 1 {
				if err := do(ctx, worker, job); err != nil {
					fail(err)
				}
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}
