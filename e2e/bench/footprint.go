package main

import (
	"context"
	"log"
	"time"
)

// settle waits until the cluster has finished with what went before: half a second at under a fifth of a core.
func (c *cluster) settle(ctx context.Context) error {
	const span = 500 * time.Millisecond
	for {
		used, err := processorDuring(c.only(controlPart, nodePart), func() error { return pause(ctx, span) })
		if err != nil || used.total() < span.Seconds()/5 {
			return err
		}
	}
}

func idle(ctx context.Context, c *cluster) error {
	const warming, span = 10 * time.Second, 30 * time.Second
	if err := pause(ctx, warming); err != nil {
		return err
	}
	var own usage
	runtime, err := processorDuring(c.only(runtimePart), func() (err error) {
		own, err = processorDuring(c.only(controlPart, nodePart), func() error { return pause(ctx, span) })
		return err
	})
	if err != nil {
		return err
	}
	now, err := c.describe(ctx)
	if err != nil {
		return err
	}
	held, err := memory(now.only(controlPart, nodePart, checkPart))
	if err != nil {
		return err
	}
	log.Printf("  MiB: %s; seconds of CPU in %s: %s", held, span, own)
	c.record(idleMemoryRow, held.total())
	c.record(idleCPURow, 100*own.total()/span.Seconds())
	c.record(runtimeCPURow, 100*runtime.total()/span.Seconds())
	return nil
}

func loadedMemory(_ context.Context, c *cluster) error {
	held, err := memory(c.only(controlPart))
	if err == nil {
		log.Printf("  MiB: %s", held)
		c.record(memoryRow, held.total())
	}
	return err
}
