package pods

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/plan"
	"wherry.dev/wherry/services/node-agent/recipe"
	"wherry.dev/wherry/services/node-agent/volumes"
)

// start takes a container from its image to the end of its postStart hook.
func (j job) start(ctx, waits context.Context) error {
	c := recipe.Container(j.pod, j.Target)
	image, err := j.Images.Get(waits, c, j.pullSecrets(), j.tell)
	if err == nil {
		err = j.fillImageVolumes(waits, c)
	}
	if err == nil && !mirror.IsStatic(j.pod.UID) {
		err = j.Services.Reach(waits, 1)
	}
	if waits.Err() != nil {
		return waits.Err()
	}
	if err != nil {
		return err
	}
	run := j.Container
	if run.ID, err = j.launch(ctx, waits, c, image); err != nil {
		return err
	}
	j.tell(corev1.EventTypeNormal, "Started", "Container started")
	if c.Lifecycle == nil || c.Lifecycle.PostStart == nil {
		return nil
	}
	if err := j.target(j.pod, j.sandbox, run).Hook(waits, c.Lifecycle.PostStart); err != nil && waits.Err() == nil {
		j.tell(corev1.EventTypeNormal, "Killing", "FailedPostStartHook")
		err = errors.Join(err, j.Driver.Signal(ctx, run.ID, "SIGKILL"))
		return &plan.StartError{Reason: plan.PostStartError, Message: "PostStartHook failed: " + err.Error()}
	}
	return nil
}

// launch creates and starts a container, and returns its ID.
func (j job) launch(ctx, waits context.Context, c corev1.Container, image engine.Image) (string, error) {
	opened, err := j.openVolumes(ctx)
	if err != nil {
		return "", unmounted(err)
	}
	// What this fails to drop goes before the next start, or with the pod.
	defer func() { _ = j.Files.Unpin(j.pod.UID, c.Name) }()
	spec, err := j.spec(c, image, opened)
	if err != nil {
		return "", &plan.StartError{Reason: plan.ConfigError, Message: err.Error()}
	}
	if j.solo() {
		return j.launchSolo(ctx, waits, spec)
	}
	id, err := j.Driver.Create(ctx, spec)
	if err != nil {
		return "", &plan.StartError{Reason: plan.CreateError, Message: err.Error()}
	}
	j.tell(corev1.EventTypeNormal, "Created", "Container created")
	if err := j.Driver.Start(ctx, id); err != nil {
		return "", &plan.StartError{Reason: plan.RunError, Message: err.Error()}
	}
	return id, nil
}

func (j job) spec(c corev1.Container, image engine.Image, opened volumes.Opened) (engine.Spec, error) {
	var links recipe.Variables
	j.Services.Read(func(s *cache.State) { links = recipe.Links(s, j.pod) })
	j.sources.ReadFile = opened.ReadFile
	env, err := recipe.Environment(j.pod, c, j.sources, links)
	if err != nil {
		return engine.Spec{}, err
	}
	spec, err := recipe.Spec(j.pod, c, image, env)
	if err != nil {
		return spec, err
	}
	spec.Life, spec.Holder, spec.OOMScore = j.Container.Life, j.sandbox.Holder, recipe.OOMScore(j.pod, c, j.sources.Allocatable)
	if spec.Processes, err = recipe.Processes(j.pod, spec.Life, j.Beside); err != nil {
		return spec, err
	}
	if name := recipe.SeccompFile(j.pod, c); name != "" {
		profile, err := j.Files.SeccompProfile(name)
		if err == nil && !json.Valid(profile) {
			err = errors.New("it is not JSON")
		}
		if err != nil {
			return spec, fmt.Errorf("cannot load seccomp profile %q from the agent's /var/lib/wherry/seccomp: %w", name, err)
		}
		spec.Security.Seccomp.Own = string(profile)
	}
	spec.Mounts, err = j.Files.Mounts(j.pod, c, spec.Life, env, opened)
	return spec, err
}

func (j job) pullSecrets() []*corev1.Secret {
	var secrets []*corev1.Secret
	var missing []string
	for _, ref := range j.pod.Spec.ImagePullSecrets {
		if secret := j.sources.Secrets[ref.Name]; secret != nil {
			secrets = append(secrets, secret)
		} else if ref.Name != "" {
			missing = append(missing, ref.Name)
		}
	}
	if len(missing) > 0 {
		j.tell(corev1.EventTypeWarning, "FailedToRetrieveImagePullSecret",
			fmt.Sprintf("Unable to retrieve some image pull secrets (%s); attempting to pull the image may not succeed.", strings.Join(missing, ", ")))
	}
	return secrets
}
