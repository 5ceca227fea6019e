package pods

import (
	"context"
	"errors"
	"fmt"

	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/plan"
	"wherry.dev/wherry/services/node-agent/recipe"
	"wherry.dev/wherry/services/node-agent/volumes"
)

// runSandbox starts the pod's sandbox, which holds its external volumes as well as its namespaces.
func (j job) runSandbox(ctx context.Context) error {
	address, err := j.addresses.Take(j.pod.UID, j.within)
	if err != nil {
		return err
	}
	shelf, err := j.shelve(ctx)
	if err != nil {
		return unmounted(err)
	}
	err = j.Driver.RunSandbox(ctx, recipe.ID(j.pod), recipe.Hostname(j.pod), address, recipe.Sysctls(j.pod), shelf.Loans())
	if missing, ok := errors.AsType[*docker.MissingLoanError](err); ok {
		return unmounted(shelf.Missing(missing.Name))
	}
	return err
}

func (j job) shelve(ctx context.Context) (volumes.Shelf, error) {
	return volumes.Shelve(j.sources, func(handle string) (string, error) { return j.Driver.VolumePath(ctx, handle) })
}

func (j job) openExternal(ctx context.Context) (volumes.Opened, error) {
	shelf, err := j.shelve(ctx)
	if err != nil {
		return nil, err
	}
	return j.Files.Open(j.pod, shelf, fmt.Sprintf("/proc/%d/root", j.sandbox.PID))
}

func unmounted(err error) error {
	return &plan.StartError{Reason: plan.MountError, Message: err.Error()}
}
