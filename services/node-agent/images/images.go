// Package images gets the image of a container, by its pull policy. docs/images.md has the rules.
package images

import (
	"context"
	"fmt"
	"time"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/plan"
)

// Engine is where images are kept.
type Engine interface {
	Image(ctx context.Context, name string) (engine.Image, bool, error)
	// Pull gives up if the registry has not answered within patience.
	Pull(ctx context.Context, name string, login engine.Login, patience time.Duration, advanced func(engine.Progress)) error
}

// Config says how images are got.
type Config struct {
	Engine Engine
	Ledger Ledger
	// Strict does as Kubernetes does, with no regard for what is built on the engine.
	Strict bool
	// Offline asks no registry but one on the host's loopback.
	Offline bool
	// DigestsForAll means that the engine gives a digest even to an image that no registry has.
	DigestsForAll bool
}

// Puller is safe for concurrent use.
type Puller struct {
	Config
	flights  flights
	failures *cache.Expiring
}

// NewPuller returns a puller that has seen no failure.
func NewPuller(config Config) *Puller { return &Puller{Config: config, failures: cache.NewExpiring()} }

// Tell records an Event about the container.
type Tell func(severity, reason, message string)

// Get returns a container's image. Its error is a *plan.StartError, unless ctx has ended.
func (p *Puller) Get(ctx context.Context, c corev1.Container, secrets []*corev1.Secret, tell Tell) (engine.Image, error) {
	named, err := reference.ParseDockerRef(c.Image)
	if err != nil {
		return engine.Image{}, setback(plan.InvalidImageName, "Failed to apply default image tag %q: %v", c.Image, err)
	}
	image, present, err := p.Engine.Image(ctx, reference.FamiliarString(named))
	if err != nil {
		return image, setback(plan.ImageInspectError, "Failed to inspect image %q: %v", c.Image, err)
	}
	use := func(remark string) (engine.Image, error) {
		tell(corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Container image %q already present on machine%s", c.Image, remark))
		return image, nil
	}
	logins := loginsFor(named, secrets)
	usable := present && (!p.Strict || p.Ledger.admits(image.ID, named, logins))
	switch {
	case usable && c.ImagePullPolicy != corev1.PullAlways:
		return use(" and can be accessed by the pod")
	case usable && !p.Strict && p.madeHere(image):
		return use(", and is not pulled because it was built or tagged on this engine")
	case c.ImagePullPolicy == corev1.PullNever:
		return engine.Image{}, setback(plan.ErrImageNeverPull, "Container image %q is not present with pull policy of Never", c.Image)
	}

	tell(corev1.EventTypeNormal, "Pulling", fmt.Sprintf("Pulling image %q", c.Image))
	began, spare := time.Now(), present && !p.Strict
	pulled, err := p.pullWithAny(ctx, named, logins, spare, func(progress engine.Progress) {
		tell(corev1.EventTypeNormal, "Pulling", fmt.Sprintf("Still pulling image %q after %s: %s", c.Image, time.Since(began).Round(time.Second), describe(progress)))
	})
	switch {
	case ctx.Err() != nil:
		return engine.Image{}, ctx.Err()
	case err != nil && spare:
		return use(", and is used because the pull failed: " + err.Error())
	case err != nil:
		tell(corev1.EventTypeWarning, "Failed", fmt.Sprintf("Failed to pull image %q: %v", c.Image, err))
		return engine.Image{}, setback(plan.ErrImagePull, "%v", err)
	}
	tell(corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Successfully pulled image %q in %s (%[2]s including waiting). Image size: %d bytes.",
		c.Image, time.Since(began).Round(time.Millisecond), pulled.Size))
	return pulled, nil
}

// madeHere reports whether an image may be the only copy of somebody's work.
func (p *Puller) madeHere(image engine.Image) bool {
	return image.Digest == "" || p.DigestsForAll && !p.Ledger.knows(image.ID)
}

func setback(reason, format string, args ...any) error {
	return &plan.StartError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
