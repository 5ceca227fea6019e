package main

import (
	"cmp"
	"context"
	"log"
	"net/http"
	"os"
)

// profile runs a scenario, says which processes did the work, and keeps the gateway's profiles: of the
// processor, a second at a time, which `go tool pprof` merges, and of the heap at the end.
func (c *cluster) profile(ctx context.Context, folder string, next scenario) error {
	all, err := c.clients(ctx, 1)
	if err != nil {
		return err
	}
	defer all.close()
	keep := func(path, pattern string) error {
		data, err := all[0].call(ctx, http.MethodGet, "/debug/pprof/"+path, nil)
		if err != nil {
			return err
		}
		file, err := os.CreateTemp(folder, next.name+pattern)
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return cmp.Or(err, file.Close())
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	profiled := make(chan error, 1)
	go func() {
		var err error
		for err == nil && running.Err() == nil {
			err = keep("profile?seconds=1", "-*.cpu")
		}
		profiled <- err
	}()
	used, err := processorDuring(append(c.only(controlPart, nodePart), process{name: "bench", pid: os.Getpid()}), func() error { return next.run(ctx, c) })
	stop()
	log.Printf("  seconds of CPU in %s: %s", next.name, used)
	return cmp.Or(err, <-profiled, keep("heap", "-*.heap"))
}
