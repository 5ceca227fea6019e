// Package issuer gives out the credentials that objects ask for: certificates for approved requests,
// and tokens for ServiceAccounts' Secrets. It is in the gateway because the keys are nowhere else.
// Every gateway does the same, and the first write wins.
package issuer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/pki"
)

const (
	retryAfter = 5 * time.Second
	// tidyEvery is how often old requests are looked for.
	tidyEvery = 10 * time.Minute
)

// Issuer looks after both kinds of credential.
type Issuer struct {
	Pipeline  *pipeline.Pipeline
	Authority *pki.Authority
	Tokens    *auth.Tokens
}

// Run works until ctx ends.
func (i *Issuer) Run(ctx context.Context) {
	source := i.Pipeline.Replica
	for {
		requests, secrets := source.Changed(kinds.CertificateSigningRequest.Resource()), source.Changed(kinds.Secret.Resource())
		accounts, again := source.Changed(kinds.ServiceAccount.Resource()), tidyEvery
		err := errors.Join(
			i.each(ctx, replica.Selection{Kind: kinds.CertificateSigningRequest}, i.answerRequest),
			i.each(ctx, tokenSecrets, i.fillSecret))
		if err != nil && ctx.Err() == nil {
			slog.Warn("could not issue a credential", "error", err)
			again = retryAfter
		}
		select {
		case <-requests:
		case <-secrets:
		case <-accounts:
		case <-time.After(again):
		case <-ctx.Done():
			return
		}
	}
}

// step is what to do about one object. It is nil if nothing is needed.
type step func(*pipeline.Tx, pipeline.Target) (pipeline.Result, error)

func remove(object kinds.Object) step {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	return func(tx *pipeline.Tx, target pipeline.Target) (pipeline.Result, error) {
		return tx.Delete(target, *metav1.NewRVDeletionPrecondition(object.GetResourceVersion()))
	}
}

func update(object kinds.Object, subresource string) step {
	return func(tx *pipeline.Tx, target pipeline.Target) (pipeline.Result, error) {
		target.Subresource = subresource
		return tx.Update(target, object)
	}
}

func (i *Issuer) each(ctx context.Context, selection replica.Selection, plan func(context.Context, kinds.Object) (step, error)) error {
	list, err := i.Pipeline.Replica.List(ctx, replica.Query{Selection: selection})
	for _, stored := range list.Objects {
		// Being overtaken by another change is no failure.
		if failure := i.one(ctx, selection.Kind, stored, plan); !apierrors.IsConflict(failure) && !apierrors.IsNotFound(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (i *Issuer) one(ctx context.Context, kind *kinds.Kind, stored *replica.Object, plan func(context.Context, kinds.Object) (step, error)) error {
	object, err := stored.Decode(kind)
	if err != nil {
		return err
	}
	write, err := plan(ctx, object)
	if write == nil || err != nil {
		return err
	}
	target := pipeline.Target{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(),
		Manager: auth.GatewayManager, Cause: stored.Revision, Origin: stored.Origin,
	}
	_, err = i.Pipeline.Run(ctx, pipeline.Request{User: auth.Gateway, Reaction: true}, func(tx *pipeline.Tx) error {
		_, err := write(tx, target)
		return err
	})
	return err
}
