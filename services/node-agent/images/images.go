// Package images gets the image of a container, by its pull policy.
package images

import (
	"context"
	"fmt"
	"time"

	"github.com/distribution/reference"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/plan"
)

const (
	// How long a registry may take to answer, without and with a copy to fall back on.
	longPatience  = time.Minute
	shortPatience = 5 * time.Second
	// failureMemory is how long a failed pull stands for the next ones of an image that the engine
	// has, so that a rollout does not wait for the same silence pod after pod.
	failureMemory = 30 * time.Second
)

// Engine is where images are kept.
type Engine interface {
	Image(ctx context.Context, name string) (engine.Image, bool, error)
	Pull(ctx context.Context, name string, login engine.Login, patience time.Duration) error
}

// Puller is safe for concurrent use. Pods that want the same image share one pull.
type Puller struct {
	engine   Engine
	pulls    singleflight.Group
	failures *cache.Expiring
}

// NewPuller returns a puller that has seen no failure.
func NewPuller(engine Engine) *Puller { return &Puller{engine: engine, failures: cache.NewExpiring()} }

// Tell records an Event about the container.
type Tell func(severity, reason, message string)

// Get returns a container's image. Its error is a *plan.StartError, unless ctx has ended.
func (p *Puller) Get(ctx context.Context, c corev1.Container, secrets []*corev1.Secret, tell Tell) (engine.Image, error) {
	named, err := reference.ParseDockerRef(c.Image)
	if err != nil {
		return engine.Image{}, setback(plan.InvalidImageName, "Failed to apply default image tag %q: %v", c.Image, err)
	}
	name := reference.FamiliarString(named)
	image, present, err := p.engine.Image(ctx, name)
	switch {
	case err != nil:
		return image, setback(plan.ImageInspectError, "Failed to inspect image %q: %v", c.Image, err)
	case present && c.ImagePullPolicy != corev1.PullAlways:
		tell(corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Container image %q already present on machine", c.Image))
		return image, nil
	case c.ImagePullPolicy == corev1.PullNever:
		return image, setback(plan.ErrImageNeverPull, "Container image %q is not present with pull policy of Never", c.Image)
	}

	tell(corev1.EventTypeNormal, "Pulling", fmt.Sprintf("Pulling image %q", c.Image))
	began := time.Now()
	var failure error
	for _, login := range loginsFor(named, secrets) {
		if failure = p.pull(ctx, name, login, present); failure == nil {
			break
		}
	}
	if ctx.Err() != nil {
		return image, ctx.Err()
	}
	if failure != nil && present {
		tell(corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Container image %q already present on machine, and is used because the pull failed: %v", c.Image, failure))
		return image, nil
	}
	if failure != nil {
		tell(corev1.EventTypeWarning, "Failed", fmt.Sprintf("Failed to pull image %q: %v", c.Image, failure))
		return image, setback(plan.ErrImagePull, "%v", failure)
	}
	if image, present, err = p.engine.Image(ctx, name); err != nil {
		return image, setback(plan.ImageInspectError, "Failed to inspect image %q: %v", c.Image, err)
	} else if !present {
		return image, setback(plan.ErrImagePull, "image %q was removed just after its pull", c.Image)
	}
	tell(corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Successfully pulled image %q in %s", c.Image, time.Since(began).Round(time.Millisecond)))
	return image, nil
}

func (p *Puller) pull(ctx context.Context, name string, login engine.Login, present bool) error {
	key, patience := fmt.Sprintf("%q %q %q", name, login.Username, login.Password), longPatience
	if present {
		remembered, _ := p.failures.Get(key)
		if failure, failed := remembered.(error); failed {
			return failure
		}
		patience = shortPatience
	}
	select {
	case result := <-p.pulls.DoChan(key, func() (any, error) {
		// Other pods may be waiting for it when the first is deleted.
		err := p.engine.Pull(context.WithoutCancel(ctx), name, login, patience)
		p.failures.Set(key, err, failureMemory)
		return nil, err
	}):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func setback(reason, format string, args ...any) error {
	return &plan.StartError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
