package images

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/go-units"

	"wherry.dev/wherry/services/node-agent/engine"
)

const (
	// How long a registry may take to answer, without and with a copy to fall back on.
	longPatience  = time.Minute
	shortPatience = 5 * time.Second
	// failureMemory is how long a failed pull stands for the next ones of an image that the engine
	// has, so that a rollout does not wait for the same silence pod after pod.
	failureMemory = 30 * time.Second
)

// pullWithAny tries the logins in turn. spare means that the engine has a copy to fall back on.
func (p *Puller) pullWithAny(ctx context.Context, named reference.Named, logins []login, spare bool, report func(engine.Progress)) (engine.Image, error) {
	if registry := reference.Domain(named); p.Offline && !onLoopback(registry) {
		return engine.Image{}, fmt.Errorf("%s is not asked, because WHERRY_IMAGES is offline", registry)
	}
	var failures []error
	for _, as := range logins {
		image, err := p.pullWith(ctx, named, as, spare, report)
		if err == nil || ctx.Err() != nil {
			return image, err
		}
		if !slices.ContainsFunc(failures, func(earlier error) bool { return earlier.Error() == err.Error() }) {
			failures = append(failures, err)
		}
	}
	return engine.Image{}, errors.Join(failures...)
}

func onLoopback(registry string) bool {
	host := (&url.URL{Host: registry}).Hostname()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func (p *Puller) pullWith(ctx context.Context, named reference.Named, as login, spare bool, report func(engine.Progress)) (engine.Image, error) {
	key, patience := flightKey{named.String(), as}, longPatience
	if spare {
		remembered, _ := p.failures.Get(key)
		if failure, failed := remembered.(error); failed {
			return engine.Image{}, failure
		}
		patience = shortPatience
	}
	return p.flights.await(ctx, key, report, func(ctx context.Context, advanced func(engine.Progress)) (engine.Image, error) {
		image, err := p.fetch(ctx, named, as, patience, advanced)
		if ctx.Err() == nil {
			p.failures.Set(key, err, failureMemory)
		}
		return image, err
	})
}

func (p *Puller) fetch(ctx context.Context, named reference.Named, as login, patience time.Duration, advanced func(engine.Progress)) (engine.Image, error) {
	intent, err := p.Ledger.intend(named)
	if err != nil {
		return engine.Image{}, fmt.Errorf("recording the pull: %w", err)
	}
	name := reference.FamiliarString(named)
	if err := p.Engine.Pull(ctx, name, as.Login, patience, advanced); err != nil {
		// A pull that was called off may have got there all the same, so its intent stays.
		if ctx.Err() == nil {
			intent.withdraw()
		}
		return engine.Image{}, err
	}
	image, present, err := p.Engine.Image(context.WithoutCancel(ctx), name)
	if err != nil {
		return image, err
	}
	if !present {
		return image, errors.New("the image was removed just after its pull")
	}
	if err := p.Ledger.record(image.ID, named, as); err != nil {
		return image, fmt.Errorf("recording the pull: %w", err)
	}
	intent.withdraw()
	return image, nil
}

func describe(progress engine.Progress) string {
	if progress.Layers == 0 {
		return "waiting for the registry"
	}
	return fmt.Sprintf("%d of %d layers are done, and %s has arrived", progress.LayersDone, progress.Layers, units.HumanSize(float64(progress.Bytes)))
}
