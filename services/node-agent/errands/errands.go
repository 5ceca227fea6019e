// Package errands creates and removes the Docker volumes that the controller sends this node to. It
// is the only way in which a claim's data is ever deleted.
package errands

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/node"
)

const (
	// An errand that fails waits firstRetry, and twice as long each time, up to lastRetry.
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
	// quietFor is the wait from which a failure is reported. The first removals may well fail, while
	// the last pod's containers are still going.
	quietFor = 3 * time.Second
)

// Runner runs the errands of one node.
type Runner struct {
	Node    string
	Driver  *docker.Driver
	Gateway *client.Client
	View    *cache.Cache
}

// setback is when to try an errand again, and how long it has been made to wait.
type setback struct {
	until time.Time
	wait  time.Duration
}

var byNode = cache.NewIndex(cache.PersistentVolumes, func(volume *corev1.PersistentVolume) []string {
	return []string{dockervolume.ErrandOf(volume).Node}
})

// Run returns when ctx ends.
func (r Runner) Run(ctx context.Context) {
	setbacks := map[types.UID]setback{}
	for ctx.Err() == nil {
		advanced, soonest := r.View.Advanced(), lastRetry
		var volumes []*corev1.PersistentVolume
		r.View.Read(func(s *cache.State) { volumes = byNode.Lookup(s, r.Node) })
		maps.DeleteFunc(setbacks, func(uid types.UID, _ setback) bool {
			return !slices.ContainsFunc(volumes, func(volume *corev1.PersistentVolume) bool { return volume.UID == uid })
		})
		for _, volume := range volumes {
			last := setbacks[volume.UID]
			if time.Now().After(last.until) {
				err := r.run(ctx, volume)
				if err == nil || ctx.Err() != nil {
					continue
				}
				last.wait = min(max(2*last.wait, firstRetry), lastRetry)
				last.until = time.Now().Add(last.wait)
				if setbacks[volume.UID] = last; last.wait >= quietFor {
					r.complain(ctx, volume, err)
				}
			}
			soonest = min(soonest, time.Until(last.until))
		}
		select {
		case <-advanced:
		case <-time.After(soonest):
		case <-ctx.Done():
		}
	}
}

// run returns nil once the view shows the errand as done, or has a newer version of it.
func (r Runner) run(ctx context.Context, volume *corev1.PersistentVolume) error {
	// This write changes nothing. It proves the errand current: a view can be behind, and the reclaim
	// policy may have become Retain since.
	revision, err := r.write(ctx, volume, client.Update(volume))
	if err == nil {
		act, did := r.Driver.CreateVolume, "created a volume"
		if dockervolume.ErrandOf(volume).Remove {
			act, did = r.Driver.RemoveVolume, "removed a volume"
		}
		if err := act(ctx, dockervolume.Handle(volume)); err != nil {
			return err
		}
		slog.Info(did, "volume", volume.Name)
		revision, err = r.write(ctx, volume, client.Update(dockervolume.Done(volume)))
	}
	if err != nil && !client.IsStale(err) {
		return err
	}
	return r.View.Reach(ctx, revision)
}

func (r Runner) write(ctx context.Context, volume *corev1.PersistentVolume, write client.Write) (int64, error) {
	r.View.Read(func(s *cache.State) { write = write.Because(s.Stamp(cache.RefOf(volume))) })
	return r.Gateway.Do(ctx, write)
}

func (r Runner) complain(ctx context.Context, volume *corev1.PersistentVolume, failure error) {
	slog.Warn("cannot create or remove a volume; trying again", "volume", volume.Name, "error", failure)
	event := client.Event{About: volume, Source: node.EventSource(r.Node), Type: corev1.EventTypeWarning, Reason: "VolumeFailedDelete", Message: failure.Error()}
	if !dockervolume.ErrandOf(volume).Remove {
		event.Reason = "ProvisioningFailed"
		// The claim is where its user looks.
		if claim := volume.Spec.ClaimRef; claim != nil {
			about := &corev1.PersistentVolumeClaim{}
			about.Namespace, about.Name, about.UID = claim.Namespace, claim.Name, claim.UID
			event.About = about
		}
	}
	_, _ = r.write(ctx, volume, client.Record(event)) // The next failure tells again.
}
