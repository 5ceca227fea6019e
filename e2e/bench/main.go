// Bench drives Wherry and Kubernetes with one black-box client, and prints how they compare.
// scripts/bench builds what it needs and runs it; docs/performance.md has the method.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
)

type settings struct {
	sides, rows, json, profiles string
	rounds, nodes, services     int
}

func main() {
	var s settings
	flag.StringVar(&s.sides, "sides", "wherry,kubernetes", "the clusters to compare")
	flag.StringVar(&s.rows, "rows", "", "a regular expression for the scenarios to run")
	flag.IntVar(&s.rounds, "rounds", 3, "how often each cluster is started afresh and measured")
	flag.IntVar(&s.nodes, "nodes", 1000, "the larger number of simulated nodes, each with 30 pods")
	flag.IntVar(&s.services, "services", 5000, "the larger number of Services")
	flag.StringVar(&s.json, "json", "", "a file for every sample")
	flag.StringVar(&s.profiles, "profiles", "", "a folder for a CPU profile of Wherry's gateway in each scenario")
	flag.Parse()
	log.SetFlags(log.Ltime)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, flag.Arg(0), s)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, command string, s settings) error {
	wanted, err := regexp.Compile(s.rows)
	if err != nil {
		return fmt.Errorf("ROWS is not a regular expression: %w", err)
	}
	var taken samples
	switch command {
	case "compare":
		taken, err = compare(ctx, strings.Split(s.sides, ","), wanted, s)
		printComparison(os.Stdout, taken)
	case "scale":
		taken, err = scale(ctx, wanted, s)
		printGrowth(os.Stdout, taken)
	default:
		return errors.New("usage: bench [flags] compare|scale")
	}
	if s.json == "" {
		return err
	}
	encoded, bad := json.MarshalIndent(taken, "", "  ")
	return errors.Join(err, bad, os.WriteFile(s.json, encoded, 0o600))
}
