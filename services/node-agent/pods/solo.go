package pods

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/plan"
	"wherry.dev/wherry/services/node-agent/podnet"
	"wherry.dev/wherry/services/node-agent/recipe"
	"wherry.dev/wherry/services/node-agent/volumes"
)

// errNeedsSandbox means that a container has been removed before its command ran. Whatever is wrong with
// it, the engine will say so in its own words when it is started in a sandbox.
var errNeedsSandbox = errors.New("trying again in a sandbox")

func (w *worker) couldBeSolo() bool {
	return w.Gate != "" && w.CNI == nil && recipe.Solo(w.seen.Pod) && !volumes.NeedsLoans(w.seen.Pod, w.sources)
}

// readOwnSandbox notes the address of a container that is its own sandbox. While that may be held at its
// gate, it is shown as not yet started.
func (w *worker) readOwnSandbox(found *engine.Pod) {
	for i, c := range found.Containers {
		if w.gated && c.Sandbox == engine.Own {
			found.Containers[i].State, found.Sandbox = engine.Created, engine.Sandbox{}
		}
	}
	if found.Sandbox.ID == engine.Own {
		w.seen.Reserved = found.Sandbox.Address
	}
}

// solo reports whether the job starts a container that is to be its own sandbox.
func (j job) solo() bool { return j.Verb == plan.Start && j.sandbox.Holder == "" }

// launchSolo is launch for such a container.
func (j job) launchSolo(ctx, waits context.Context, spec engine.Spec) (string, error) {
	if err := podnet.AwaitConfinement(waits); err != nil {
		return "", fmt.Errorf("%w: %w", errNeedsSandbox, err)
	}
	leave, err := j.starting.enter(waits)
	if err != nil {
		return "", err
	}
	defer leave()
	spec.Solo = &engine.Solo{Hostname: recipe.Hostname(j.pod), Sysctls: recipe.Sysctls(j.pod), Gate: j.Gate}
	if spec.Solo.Address, err = j.addresses.Take(j.pod.UID, j.within); err != nil {
		return "", fmt.Errorf("%w: %w", errNeedsSandbox, err)
	}
	id, err := j.Driver.Create(ctx, spec)
	if err != nil {
		return "", fmt.Errorf("%w: %w", errNeedsSandbox, err)
	}
	if err := j.passGate(ctx, id, spec.Solo); err != nil {
		return "", errors.Join(fmt.Errorf("%w: %w", errNeedsSandbox, err), j.Driver.Remove(ctx, id))
	}
	j.tell(corev1.EventTypeNormal, "Created", "Container created")
	return id, nil
}

func (j job) passGate(ctx context.Context, id string, solo *engine.Solo) error {
	if err := j.Driver.Start(ctx, id); err != nil {
		return err
	}
	pid, err := j.Driver.PID(ctx, id)
	if err != nil {
		return err
	}
	gate, err := podnet.AwaitGate(ctx, pid)
	if err != nil {
		return fmt.Errorf("the gate did not take the container's command: %w", err)
	}
	defer gate.Close()
	if err := j.connect(pid, solo.Address); err != nil {
		return err
	}
	return gate.Open()
}

// openLeftGate finishes a start that an earlier agent began. Usually there is none.
func (j job) openLeftGate(ctx context.Context) error {
	if gate, err := podnet.FindGate(ctx, j.sandbox.PID); err == nil {
		defer gate.Close()
		return gate.Open()
	}
	return nil
}
