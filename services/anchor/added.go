package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// labelAdded is on the containers of the nodes that an agent has added, which Compose does not know.
const labelAdded = "wherry.dev/added"

// leftOver returns the containers of the added nodes if the whole cluster is going down, which shows
// in none of Compose's own agents running. Every holder stops its agent first, so the last one sees that.
func (h holder) leftOver(ctx context.Context) (added []container, err error) {
	all, err := h.engine.list(ctx, "wherry.dev/cluster="+h.cluster)
	for _, c := range all {
		switch isAdded := c.Labels[labelAdded] != ""; {
		case isAdded && c.Labels["wherry.dev/node"] == h.node, !isAdded && c.role() == "agent" && c.State == "running":
			return nil, nil
		case isAdded && slices.Contains([]string{"holder", "agent", "proxy"}, c.role()):
			added = append(added, c)
		}
	}
	return added, err
}

// clearAdded removes the added nodes' containers, which would keep the network from being removed. Their
// volumes stay, and from those an agent makes them again.
func (h holder) clearAdded(ctx context.Context) error {
	var added []container
	if err := persist(ctx, removalTimeout, func(ctx context.Context) (err error) {
		added, err = h.leftOver(ctx)
		return err
	}); err != nil {
		return err
	}
	// The list is made once, so that a cluster which is starting again is left its new containers.
	return persist(ctx, h.grace+removalTimeout, func(ctx context.Context) error {
		// Each holder takes its own pods down.
		stopping := together(added, func(c container) (err error) {
			if c.role() == "holder" {
				_, err = h.engine.call(ctx, "POST", fmt.Sprintf("/containers/%s/stop?t=%.0f", c.ID, (h.grace+removalTimeout).Seconds()))
			}
			return err
		})
		return errors.Join(stopping, together(added, func(c container) error { return h.engine.remove(ctx, c) }))
	})
}
