package aggregation

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/discovery"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
)

const (
	// managedLabel marks the APIServices that list what the gateway serves itself.
	managedLabel = "kube-aggregator.kubernetes.io/automanaged"
	settingsName = "extension-apiserver-authentication"
	// restoreEvery is how soon the settings are back after somebody has changed them.
	restoreEvery = 10 * time.Second
)

// Run checks the extension servers, and does as Ensure does, until ctx ends. Every gateway does so:
// each write is guarded, and they all want the same.
func (a *Aggregator) Run(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	for ctx.Err() == nil {
		registered, defined := a.Pipeline.Replica.Changed(kinds.APIService.Resource()), a.Pipeline.Kinds.Changed()
		configured := a.Pipeline.Replica.Changed(kinds.ConfigMap.Resource())
		err := a.Refresh(ctx)
		for _, server := range a.all() {
			if !server.watched.Swap(true) {
				watching.Go(func() { a.watch(ctx, server) })
			}
		}
		if err = errors.Join(err, a.Ensure(ctx)); err != nil && ctx.Err() == nil {
			slog.Warn("could not look after the APIServices", "error", err)
		}
		if err != nil {
			configured = nil
		}
		rest(ctx, registered, defined, configured)
	}
}

// rest returns as soon as APIServices or kinds change. It returns restoreEvery after a ConfigMap has, or
// after the call if configured is nil.
func rest(ctx context.Context, registered, defined, configured <-chan struct{}) {
	for {
		var due <-chan time.Time
		if configured == nil {
			due = time.After(restoreEvery)
		}
		select {
		case <-configured:
			configured = nil
			continue
		case <-registered:
		case <-defined:
		case <-due:
		case <-ctx.Done():
		}
		return
	}
}

// Ensure stores a Local APIService for each version that the gateway serves, and the settings by
// which extension servers authenticate it.
func (a *Aggregator) Ensure(ctx context.Context) error {
	return errors.Join(a.write(ctx, a.publishSettings), a.write(ctx, func(tx *pipeline.Tx) error { return a.listLocal(ctx, tx) }))
}

func (a *Aggregator) publishSettings(tx *pipeline.Tx) error {
	target := pipeline.Target{Kind: kinds.ConfigMap, Namespace: metav1.NamespaceSystem, Name: settingsName, Manager: auth.GatewayManager}
	wanted, _ := kinds.ConfigMap.New().(*corev1.ConfigMap)
	wanted.Namespace, wanted.Name, wanted.Data = target.Namespace, target.Name, maps.Clone(a.Identity.settings)
	object, err := tx.Get(target)
	switch stored, _ := object.(*corev1.ConfigMap); {
	case err != nil:
	case stored == nil:
		_, err = tx.Create(target, wanted)
	case !maps.Equal(stored.Data, wanted.Data):
		_, err = tx.Update(target, wanted)
	}
	return err
}

func (a *Aggregator) listLocal(ctx context.Context, tx *pipeline.Tx) error {
	stored, err := tx.Scan(replica.Selection{Kind: kinds.APIService})
	if err != nil {
		return err
	}
	// The kinds must be no older than that, or this would undo what another gateway has just done.
	if err := a.Pipeline.Definitions.Refresh(ctx); err != nil {
		return err
	}
	missing := localServices(a.Pipeline.Kinds.All())
	for _, encoded := range stored {
		object, err := encoded.Decode(kinds.APIService)
		if err != nil {
			return err
		}
		existing, _ := object.(*apiService)
		if err := tend(tx, existing, missing[existing.Name] != nil); err != nil {
			return err
		}
		delete(missing, existing.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if _, err := tx.Create(targetOf(name), missing[name]); err != nil {
			return err
		}
	}
	return nil
}

// tend removes a Local APIService whose version has gone, and marks any other as available.
func tend(tx *pipeline.Tx, existing *apiService, served bool) (err error) {
	local := helper.NewLocalAvailableAPIServiceCondition()
	switch condition := helper.GetAPIServiceConditionByType(existing, registrationv1.Available); {
	case existing.Spec.Service != nil && !builtIn(versionOf(existing)), existing.DeletionTimestamp != nil:
	case !served && existing.Labels[managedLabel] != "":
		_, err = tx.Delete(targetOf(existing.Name), metav1.DeleteOptions{})
	case condition == nil || condition.Status != local.Status || condition.Reason != local.Reason:
		err = setCondition(tx, existing, local)
	}
	return err
}

func localServices(served []*kinds.Kind) map[string]*apiService {
	all := map[string]*apiService{}
	for _, kind := range served {
		name := kind.Version + "." + kind.Group
		if all[name] != nil || kind.Group == registrationv1.GroupName {
			continue
		}
		s, _ := kinds.APIService.New().(*apiService)
		s.Name, s.Labels = name, map[string]string{managedLabel: "onstart"}
		if kind.Custom != nil {
			s.Labels[managedLabel] = "true"
		}
		priority := discovery.PriorityOf(kind.GroupVersion())
		s.Spec = registrationv1.APIServiceSpec{Group: kind.Group, Version: kind.Version, GroupPriorityMinimum: priority.Group, VersionPriority: priority.Version}
		all[name] = s
	}
	return all
}
