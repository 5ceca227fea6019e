package docker

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"

	"wherry.dev/wherry/services/internal/service"
)

// Stocked is an image with all its names.
type Stocked struct {
	Names []string
	Size  int64
}

// inventory is by image ID.
type inventory map[string]Stocked

// WatchImages tells of the images that the cluster's pods have used and the engine still has, the
// largest first, whenever they change. The engine's other images are its owner's business, and a
// build of theirs should not stir an idle cluster.
func (d *Driver) WatchImages(ctx context.Context, changed func([]Stocked)) {
	for stock := (inventory{}); ; {
		err := d.followImages(ctx, stock, func() {
			changed(slices.SortedFunc(maps.Values(stock), func(a, b Stocked) int {
				return cmp.Or(cmp.Compare(b.Size, a.Size), slices.Compare(a.Names, b.Names))
			}))
		})
		if !service.Pause(ctx, time.Second) {
			return
		}
		slog.Debug("lost track of the engine's images; looking again", "error", err)
	}
}

func (d *Driver) followImages(ctx context.Context, stock inventory, changed func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	filter := filters.NewArgs(filters.Arg("type", string(events.ContainerEventType)), filters.Arg("type", string(events.ImageEventType)))
	for _, action := range []events.Action{events.ActionCreate, events.ActionTag, events.ActionUnTag, events.ActionDelete} {
		filter.Add("event", string(action))
	}
	messages, failed := d.api.Events(ctx, events.ListOptions{Filters: filter, Since: time.Now().Add(-time.Second).Format(time.RFC3339Nano)})
	found, err := d.list(ctx, labels{labelRole: roleContainer})
	if err != nil {
		return err
	}
	for _, c := range found {
		stock[c.ImageID] = Stocked{}
	}
	for {
		if err := d.restock(ctx, stock); err != nil {
			return err
		}
		changed()
		for concerned := false; !concerned; {
			select {
			case message := <-messages:
				concerned = d.concerns(stock, message)
			case err := <-failed:
				return err
			}
		}
	}
}

// concerns reports whether an event may change the inventory, and adds an image that is new to it.
func (d *Driver) concerns(stock inventory, message events.Message) bool {
	about := message.Actor.Attributes
	if message.Type == events.ImageEventType {
		// A name that moves to a new build leaves its old image with no event.
		_, stocked := stock[message.Actor.ID]
		return stocked || slices.ContainsFunc(slices.Collect(maps.Values(stock)), func(s Stocked) bool { return slices.Contains(s.Names, about["name"]) })
	}
	if _, stocked := stock[about["image"]]; stocked || about[labelCluster] != d.config.Cluster || about[labelRole] != roleContainer {
		return false
	}
	stock[about["image"]] = Stocked{}
	return true
}

func (d *Driver) restock(ctx context.Context, stock inventory) error {
	for id := range stock {
		detail, err := d.api.ImageInspect(ctx, id)
		if err != nil && !errdefs.IsNotFound(err) {
			return err
		}
		slices.Sort(detail.RepoDigests)
		slices.Sort(detail.RepoTags)
		if stock[id] = (Stocked{slices.Concat(detail.RepoDigests, detail.RepoTags), detail.Size}); len(stock[id].Names) == 0 {
			delete(stock, id)
		}
	}
	return nil
}
