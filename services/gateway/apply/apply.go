// Package apply makes a whole file of manifests take effect in one transaction, or removes what it
// names, and waits for the result if asked to.
package apply

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/why"
	"wherry.dev/wherry/services/internal/applied"
	"wherry.dev/wherry/services/internal/diagnosis"
)

// The actions that are not a single write's.
const (
	pruned pipeline.Action = "pruned"
	absent pipeline.Action = "absent"
)

// Applier serves one request.
type Applier struct {
	Pipeline  *pipeline.Pipeline
	Readiness *readiness.Monitor
	Doctor    why.Doctor
	User      auth.User
	Options
}

// outcome is what happened to one object.
type outcome struct {
	readiness.Subject
	action pipeline.Action
}

// Apply stores every object of a file, or none.
func (a Applier) Apply(ctx context.Context, file []byte) (Stored, error) {
	return a.run(ctx, file, func(tx *pipeline.Tx, items []*item) ([]outcome, error) {
		outcomes, err := a.applyAll(tx, items)
		if err != nil || !a.Prune {
			return outcomes, err
		}
		gone, err := a.prune(tx, outcomes)
		return append(outcomes, gone...), err
	})
}

// Delete deletes every object that a file names and that exists, or none.
func (a Applier) Delete(ctx context.Context, file []byte) (Stored, error) {
	if a.Prune {
		return Stored{}, apierrors.NewBadRequest("prune goes with POST; DELETE removes only what the file names")
	}
	if a.Follow || a.RollbackOnFailure {
		return Stored{}, apierrors.NewBadRequest("follow and rollbackOnFailure go with POST; DELETE takes wait")
	}
	stored, err := a.run(ctx, file, a.deleteAll)
	stored.deleted = true
	return stored, err
}

// run commits work on a file.
func (a Applier) run(ctx context.Context, file []byte, work func(*pipeline.Tx, []*item) ([]outcome, error)) (Stored, error) {
	items, err := read(file)
	if err != nil {
		return Stored{}, err
	}
	var outcomes []outcome
	receipt, err := a.Pipeline.Run(ctx, pipeline.Request{User: a.User, DryRun: a.DryRun}, func(tx *pipeline.Tx) (err error) {
		outcomes, err = work(tx, items)
		return err
	})
	stored := Stored{Report: applied.Report{Revision: receipt.Revision, Problems: []diagnosis.Problem{}, Warnings: receipt.Warnings}, at: time.Now()}
	if err != nil {
		return stored, err
	}
	for _, o := range outcomes {
		stored.Objects = append(stored.Objects, applied.Object{
			APIVersion: o.Kind.GroupVersion().String(), Kind: o.Kind.Kind, Namespace: o.Namespace, Name: o.Name, Action: string(o.action),
		})
		if o.action != pruned {
			stored.subjects = append(stored.subjects, o.Subject)
		}
	}
	return stored, nil
}

// inOrder returns the indexes of items, with those first that others depend on.
func inOrder(items []*item) []int {
	order := make([]int, len(items))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(items[a].rank(), items[b].rank()) })
	return order
}

func (a Applier) applyAll(tx *pipeline.Tx, items []*item) ([]outcome, error) {
	outcomes := make([]outcome, len(items))
	var refused refusals
	for _, i := range inOrder(items) {
		var err error
		if outcomes[i], err = a.applyOne(tx, items[i]); err != nil && !refused.add(items[i], err) {
			break
		}
	}
	if err := refused.err(); err != nil {
		return nil, err
	}
	return outcomes, nil
}

func (a Applier) applyOne(tx *pipeline.Tx, it *item) (outcome, error) {
	target, err := a.targetOf(tx, it)
	if err != nil {
		return outcome{}, err
	}
	for _, repeated := range it.Repeated {
		tx.Warn(it.prefix("") + repeated.Error())
	}
	intent, object, err := it.intent(target)
	if err != nil {
		return outcome{}, err
	}
	var result pipeline.Result
	if target.Name == "" {
		// Only a create can have its name generated, and it is also what reports a missing one.
		a.enrol(object, nil)
		result, err = tx.Create(target, object)
	} else {
		result, err = tx.ApplyFile(target, pipeline.File{Intent: intent, Force: a.Force, Extend: a.enrol})
	}
	if err != nil {
		return outcome{}, err
	}
	return outcome{readiness.Subject{Kind: target.Kind, Namespace: target.Namespace, Name: result.Object.GetName()}, result.Action}, nil
}

func (a Applier) deleteAll(tx *pipeline.Tx, items []*item) ([]outcome, error) {
	outcomes := make([]outcome, len(items))
	for _, i := range slices.Backward(inOrder(items)) {
		target, err := a.targetOf(tx, items[i])
		if err == nil && target.Name == "" {
			err = apierrors.NewBadRequest("metadata.name is missing, so there is no telling what to delete")
		}
		if err == nil {
			err = remove(tx, target)
		}
		outcomes[i] = outcome{readiness.Subject{Kind: target.Kind, Namespace: target.Namespace, Name: target.Name}, pipeline.Deleted}
		if apierrors.IsNotFound(err) {
			outcomes[i].action = absent
		} else if err != nil {
			return nil, items[i].locate(err)
		}
	}
	return outcomes, nil
}

// remove deletes as kubectl does, with the object's dependents.
func remove(tx *pipeline.Tx, target pipeline.Target) error {
	_, err := tx.Delete(target, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	return err
}

func (a Applier) targetOf(tx *pipeline.Tx, it *item) (pipeline.Target, error) {
	kind, err := it.kind(tx, a.Pipeline.Kinds.All())
	if err != nil {
		return pipeline.Target{}, err
	}
	target := pipeline.Target{Kind: kind, Name: it.Object.GetName(), Manager: a.Manager}
	if kind.Namespaced {
		target.Namespace = cmp.Or(it.Object.GetNamespace(), a.Namespace)
	}
	return target, nil
}

// rank puts a Namespace before what may be in it, and pods after what they may need to be admitted.
func (it *item) rank() int {
	switch it.Object.GetKind() {
	case kinds.Namespace.Kind:
		return 0
	case kinds.CustomResourceDefinition.Kind:
		return 1
	case kinds.Pod.Kind:
		return 3
	}
	return 2
}
