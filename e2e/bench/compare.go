package main

import (
	"context"
	"fmt"
	"log"
	"regexp"
	"slices"
	"time"
)

// scenario is one piece of work. It checks what the cluster made of it, and records its figures.
type scenario struct {
	name string
	run  func(context.Context, *cluster) error
	// apiOnly says that it needs no controller, scheduler or node.
	apiOnly bool
}

// scenarios run in this order on one cluster: those that want it idle come first.
var scenarios = []scenario{
	{name: "idle", run: idle},
	{name: "pod", run: startOnePod},
	{name: "replicas", run: startManyPods},
	{name: "creates", run: createConcurrently, apiOnly: true},
	{name: "latency", run: createInTurn, apiOnly: true},
	{name: "watchers", run: fanOut, apiOnly: true},
	{name: "list", run: listPods},
	{name: "bind", run: bindPods},
	{name: "memory", run: loadedMemory},
}

// scenarioLimit ends a scenario that would otherwise hang.
const scenarioLimit = 10 * time.Minute

// compare gives each side a fresh cluster in each round. Only one runs at a time, and the order turns.
func compare(ctx context.Context, sides []string, wanted *regexp.Regexp, s settings) (samples, error) {
	var taken samples
	for round := range s.rounds {
		turn := round % len(sides)
		for _, name := range slices.Concat(sides[turn:], sides[:turn]) {
			log.Printf("round %d of %d: %s", round+1, s.rounds, name)
			err := side(name).with(ctx, taken.recorder(name), func(c *cluster) error {
				for _, next := range scenarios {
					if !wanted.MatchString(next.name) || c.side == kine && !next.apiOnly {
						continue
					}
					if err := c.perform(ctx, next, s.profiles); err != nil {
						return fmt.Errorf("%s, in the scenario %s: %w", name, next.name, err)
					}
				}
				return nil
			})
			if err != nil {
				return taken, err
			}
		}
	}
	return taken, nil
}

func (c *cluster) perform(ctx context.Context, next scenario, profiles string) error {
	ctx, cancel := context.WithTimeout(ctx, scenarioLimit)
	defer cancel()
	if err := c.settle(ctx); err != nil {
		return err
	}
	if profiles != "" && c.side == wherry {
		return c.profile(ctx, profiles, next)
	}
	return next.run(ctx, c)
}
