package main

import (
	"fmt"

	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/pki"
)

func (c cluster) checkRanges() error {
	if err := network.Check(); err != nil {
		return err
	}
	return c.keepRanges(network.Plan{Pods: network.Pods, Services: network.Services})
}

// keepRanges records the ranges at a cluster's first start, and from then on refuses any others.
func (c cluster) keepRanges(wanted network.Plan) error {
	f := c.folder("gateway", c.unprivileged)
	if err := f.claim(); err != nil {
		return fmt.Errorf("preparing the gateway's credentials: %w", err)
	}
	first := wanted
	if authority, err := f.read(pki.CAFile); err != nil {
		return err
	} else if authority != nil {
		// A cluster with no record is from a release that had no others.
		first = network.Default
	}
	kept, err := f.secret("ranges", []byte(first.String()))
	if err == nil && string(kept) != wanted.String() {
		return fmt.Errorf("cluster %s was made with %s, and its nodes and Services have addresses from those, so it cannot change to %s: set them back, or start afresh with `make clean`", c.name, kept, wanted)
	}
	return err
}
