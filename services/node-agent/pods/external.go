package pods

import (
	"context"
	"errors"

	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/plan"
	"wherry.dev/wherry/services/node-agent/podnet"
	"wherry.dev/wherry/services/node-agent/recipe"
	"wherry.dev/wherry/services/node-agent/volumes"
)

// runSandbox starts the pod's sandbox, which holds its external volumes as well as its namespaces.
func (j job) runSandbox(ctx context.Context) (err error) {
	spec := engine.SandboxSpec{
		Pod: recipe.ID(j.pod), Hostname: recipe.Hostname(j.pod), Sysctls: recipe.Sysctls(j.pod),
		OnNode: j.pod.Spec.HostNetwork, Address: j.Address, Joins: j.Beside,
		Visited: ptr.Deref(j.pod.Spec.ShareProcessNamespace, false),
	}
	if !spec.OnNode {
		if spec.Address, err = j.addresses.Take(j.pod.UID, j.within); err != nil {
			return err
		}
	}
	shelf, err := j.shelve(ctx)
	if err == nil {
		spec.Loans, err = j.Files.Loans(j.pod, shelf)
	}
	if err != nil {
		return unmounted(err)
	}
	err = j.Driver.RunSandbox(ctx, spec)
	if missing, ok := errors.AsType[*docker.MissingLoanError](err); ok && shelf[missing.Name].Path != "" {
		return unmounted(shelf.Missing(missing.Name))
	}
	return err
}

// checkOnNode removes a sandbox that is left in the namespace of a holder which has since restarted.
func (j job) checkOnNode(ctx context.Context) error {
	if shared, err := podnet.SharedWith(j.sandbox.PID); err != nil || shared {
		return err
	}
	return errors.Join(errors.New("the node's network namespace has been replaced"), j.Driver.Remove(ctx, j.sandbox.ID))
}

func (j job) shelve(ctx context.Context) (volumes.Shelf, error) {
	return volumes.Shelve(j.sources, func(handle string) (string, error) { return j.Driver.VolumePath(ctx, handle) })
}

func (j job) openVolumes(ctx context.Context) (volumes.Opened, error) {
	shelf, err := j.shelve(ctx)
	if err != nil {
		return volumes.Opened{}, err
	}
	opened, err := j.Files.Open(j.pod, shelf, volumes.SandboxOf(j.sandbox.PID))
	if errors.Is(err, volumes.ErrOldSandbox) {
		err = errors.Join(err, j.Driver.Remove(ctx, j.sandbox.ID))
	}
	return opened, err
}

func unmounted(err error) error {
	return &plan.StartError{Reason: plan.MountError, Message: err.Error()}
}
