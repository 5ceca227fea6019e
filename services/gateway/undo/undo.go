// Package undo takes back what one user's transaction did, in a transaction of its own that passes
// the same checks as any other. It refuses to take back more than that.
package undo

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/history"
)

// conflictsNamed is how many reasons a refusal gives.
const conflictsNamed = 10

// Request asks to undo the transaction that a revision is part of.
type Request struct {
	User     auth.User
	Revision int64
	DryRun   bool
}

// Report is what came of a request.
type Report = history.Undoing

// undoing is one attempt at a request.
type undoing struct {
	Request
	ctx      context.Context
	pipeline *pipeline.Pipeline
	tx       *pipeline.Tx
	// changes are the transaction's.
	changes []store.Change

	objects   []history.Undone
	conflicts []string
}

// Undo deletes what the transaction created, restores what it deleted, and reverts the fields that it changed.
func Undo(ctx context.Context, p *pipeline.Pipeline, request Request) (Report, error) {
	changes, err := transactionOf(ctx, p, request)
	if err != nil {
		return Report{}, err
	}
	// An earlier state could pass for one in which nobody has changed anything.
	if err := p.Replica.Sync(ctx); err != nil {
		return Report{}, err
	}
	var u undoing
	receipt, err := p.Run(ctx, pipeline.Request{User: request.User, DryRun: request.DryRun}, func(tx *pipeline.Tx) error {
		u = undoing{Request: request, ctx: ctx, pipeline: p, tx: tx, changes: changes}
		return u.run()
	})
	if err != nil {
		return Report{}, err
	}
	report := Report{Undone: changes[0].Transaction, Objects: u.objects, Warnings: receipt.Warnings}
	if !request.DryRun {
		report.Revision = receipt.Revision
	}
	return report, nil
}

// transactionOf returns the changes of a user's transaction, in the order in which to undo them.
func transactionOf(ctx context.Context, p *pipeline.Pipeline, request Request) (changes []store.Change, err error) {
	log, revision := p.Store, request.Revision
	one, err := past.Change(ctx, log, revision)
	resource, namespace, name := replica.SplitKey(one.Key)
	if kind := p.Kinds.ByResource(resource); kind != nil && !one.Original() {
		err = request.mayRead(ctx, p, pipeline.Target{Kind: kind, Namespace: namespace, Name: name})
	}
	switch {
	case err != nil:
		return nil, err
	case one.Origin == 0:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("revision %d is the cluster's own doing; only a user's change can be undone", revision))
	case !one.Original():
		return nil, apierrors.NewBadRequest(fmt.Sprintf("revision %d is the cluster's answer to revision %d; undo that one", revision, one.Origin))
	}
	for change, err := range log.Transaction(ctx, one.Transaction) {
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	if len(changes) == 0 {
		return nil, past.Expired(ctx, log, fmt.Sprintf("revision %d", revision))
	}
	slices.SortStableFunc(changes, func(a, b store.Change) int { return cmp.Compare(rank(a), rank(b)) })
	return changes, nil
}

// rank has what holds other objects come back before them, and go after them. Pods come back after
// what they need to be admitted.
func rank(change store.Change) int {
	resource, _, _ := replica.SplitKey(change.Key)
	order := 0
	switch resource {
	case kinds.Namespace.Resource():
		order = -2
	case kinds.CustomResourceDefinition.Resource():
		order = -1
	case kinds.Pod.Resource():
		order = 1
	}
	if change.PrevRevision == 0 {
		return -order
	}
	return order
}

func (u *undoing) run() error {
	for _, change := range u.changes {
		// Where there is a conflict, a later refusal may only be its consequence.
		if err := u.reverse(change); err != nil && len(u.conflicts) == 0 {
			return err
		}
	}
	if more := len(u.conflicts) - conflictsNamed; more > 0 {
		u.conflicts = append(u.conflicts[:conflictsNamed], fmt.Sprintf("and %d more", more))
	}
	if len(u.conflicts) > 0 {
		return u.refusal(http.StatusConflict, metav1.StatusReasonConflict, strings.Join(u.conflicts, "; "))
	}
	if !slices.ContainsFunc(u.objects, func(object history.Undone) bool { return object.Action != absent }) {
		return u.refusal(http.StatusConflict, metav1.StatusReasonConflict, "it changed only statuses, or what it made is gone already")
	}
	return nil
}

// mayRead keeps anything from being said of an object, or brought back, for somebody who may not read it.
func (r Request) mayRead(ctx context.Context, p *pipeline.Pipeline, target pipeline.Target) error {
	err := p.Authorizer.Authorize(ctx, r.User, target.Action("get"))
	if apierrors.IsForbidden(err) {
		return r.refusal(http.StatusForbidden, metav1.StatusReasonForbidden, fmt.Sprintf("User %q cannot read all that it changed", r.User.Name))
	}
	return err
}

func (r Request) refusal(code int32, reason metav1.StatusReason, why string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf("revision %d cannot be undone: %s", r.Revision, why),
	}}
}
