// Package apply makes a whole file of manifests take effect in one transaction, or removes what it
// names, and waits for the result if asked to.
package apply

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/limits"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/readiness"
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
	User      auth.User
	Options
}

// Report is what came of a request.
type Report struct {
	Revision int64    `json:"revision"`
	Ready    bool     `json:"ready"`
	Objects  []Object `json:"objects"`
	// Problems say why a wait ran out.
	Problems []readiness.Problem `json:"problems"`
	Warnings []string            `json:"warnings,omitempty"`
	// URLs are where the file's Ingresses serve, once all of it is ready.
	URLs []string `json:"urls,omitempty"`
}

// Object is what happened to one object.
type Object struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Namespace  string          `json:"namespace"`
	Name       string          `json:"name"`
	Action     pipeline.Action `json:"action"`
	// Ref reads like "deployment.apps/hello".
	Ref string `json:"-"`
}

// outcome is an Object while its kind is still needed.
type outcome struct {
	readiness.Subject
	action pipeline.Action
}

// Apply stores every object of a file, or none.
func (a Applier) Apply(ctx context.Context, file []byte) (Report, error) {
	report, subjects, err := a.run(ctx, file, func(tx *pipeline.Tx, items []*item) ([]outcome, error) {
		outcomes, err := a.applyAll(tx, items)
		if err != nil || !a.Prune {
			return outcomes, err
		}
		gone, err := a.prune(tx, outcomes)
		return append(outcomes, gone...), err
	})
	if err != nil || a.DryRun {
		return report, err
	}
	if a.Wait == 0 {
		return a.await(ctx, report, subjects, a.Readiness.Assess), nil
	}
	return a.await(ctx, report, subjects, a.Readiness.AwaitServing), nil
}

// Delete deletes every object that a file names and that exists, or none.
func (a Applier) Delete(ctx context.Context, file []byte) (Report, error) {
	if a.Prune {
		return Report{}, apierrors.NewBadRequest("prune goes with POST; DELETE removes only what the file names")
	}
	report, subjects, err := a.run(ctx, file, a.deleteAll)
	if err != nil || a.DryRun {
		return report, err
	}
	return a.await(ctx, report, subjects, a.Readiness.AwaitGone), nil
}

// run commits work on a file, and returns the report so far and the objects that the file names.
func (a Applier) run(ctx context.Context, file []byte, work func(*pipeline.Tx, []*item) ([]outcome, error)) (Report, []readiness.Subject, error) {
	items, err := read(file)
	if err != nil {
		return Report{}, nil, err
	}
	var outcomes []outcome
	receipt, err := a.Pipeline.Run(ctx, pipeline.Request{User: a.User, DryRun: a.DryRun}, func(tx *pipeline.Tx) (err error) {
		outcomes, err = work(tx, items)
		return err
	})
	report := Report{Revision: receipt.Revision, Problems: []readiness.Problem{}, Warnings: receipt.Warnings}
	if err != nil {
		return report, nil, err
	}
	var subjects []readiness.Subject
	for _, o := range outcomes {
		report.Objects = append(report.Objects, Object{o.Kind.GroupVersion().String(), o.Kind.Kind, o.Namespace, o.Name, o.action, o.Kind.Ref(o.Name)})
		if o.action != pruned {
			subjects = append(subjects, o.Subject)
		}
	}
	return report, subjects, nil
}

type waiter func(context.Context, []readiness.Subject) ([]readiness.Problem, error)

// await never fails the request, because the file has been stored whatever happens now.
func (a Applier) await(ctx context.Context, report Report, subjects []readiness.Subject, wait waiter) Report {
	limits.Linger(ctx)
	var problems []readiness.Problem
	// The replica is behind its own gateway's commit if another gateway's came just before.
	err := a.Pipeline.Replica.Reach(ctx, report.Revision)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, a.Wait)
		defer cancel()
		problems, err = wait(ctx, subjects)
	}
	if err == nil && len(problems) == 0 {
		report.URLs, err = a.Readiness.URLs(ctx, subjects)
	}
	if err != nil {
		problems = []readiness.Problem{{Object: "gateway", Reason: "Unknown", Message: "the wait could not go on: " + err.Error()}}
	}
	if report.Ready = len(problems) == 0; a.Wait > 0 {
		report.Problems = append(report.Problems, problems...)
	}
	return report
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
