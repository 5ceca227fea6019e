package images

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
)

// bare is an engine that has no image and gets none.
type bare struct{}

func (bare) Image(context.Context, string) (engine.Image, bool, error) {
	return engine.Image{}, false, nil
}

func (bare) Pull(context.Context, string, engine.Login, time.Duration, func(engine.Progress)) error {
	return errors.New("the engine was asked")
}

func TestOfflineAsksOnlyLoopback(t *testing.T) {
	p := NewPuller(Config{Engine: bare{}, Ledger: Ledger(t.TempDir()), Offline: true})
	for image, want := range map[string]string{
		"127.0.0.1:5000/app": "was asked", "localhost/app": "was asked", "[::1]:5000/app": "was asked",
		"app": "docker.io is not asked", "localhost.invalid/app": "is not asked", "127.0.0.1.invalid/app": "is not asked", "192.0.2.1:5000/app": "is not asked",
	} {
		_, err := p.Get(t.Context(), corev1.Container{Image: image}, nil, func(_, _, _ string) {})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", image, err, want)
		}
	}
}
