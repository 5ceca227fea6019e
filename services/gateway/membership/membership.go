// Package membership adds nodes to a running cluster, certifies them, and removes them. The containers
// are the work of the one agent on the server that adds nodes, or of the command that another host is given.
package membership

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/questions"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/pki"
)

// engineTimeout bounds the making or the removal of a node's containers.
const engineTimeout = 3 * time.Minute

// Members is safe for concurrent use.
type Members struct {
	Pipeline  *pipeline.Pipeline
	Authority *pki.Authority
	Desk      *questions.Desk
	Readiness *readiness.Monitor
	// Connected reports whether a node's agent takes calls.
	Connected func(node string) bool
	// Fixed are the nodes that compose.yaml defines.
	Fixed  []string
	Public Public
	// Own are the gateway's credentials.
	Own *pki.Credentials
}

func nodeTarget(name string) pipeline.Target {
	return pipeline.Target{Kind: kinds.Node, Name: name, Manager: "wherry"}
}

func secretTarget(node string) pipeline.Target {
	return pipeline.Target{Kind: kinds.Secret, Namespace: join.Namespace, Name: join.SecretName(node), Manager: "wherry"}
}

// adder returns the agent that keeps the added nodes' containers.
func (m *Members) adder() (*questions.Attendee, error) {
	// A node that has joined must not be given another's token.
	adders := m.Desk.Present(func(a *questions.Attendee) bool {
		node, _ := a.AgentOf()
		return a.AddsNodes && slices.Contains(m.Fixed, node)
	})
	if len(adders) == 0 {
		return nil, apierrors.NewServiceUnavailable(
			"no agent that adds and removes nodes is connected; that is the one with WHERRY_ADDS_NODES=on in compose.yaml, so see that it is running")
	}
	return adders[0], nil
}

// Remove removes a node's containers and volumes, and then its credentials and its Node. It drains nothing.
func (m *Members) Remove(ctx context.Context, user auth.User, name string, dryRun bool) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return apierrors.NewNotFound(kinds.Node.GroupResource(), name)
	}
	if slices.Contains(m.Fixed, name) {
		return apierrors.NewBadRequest(fmt.Sprintf("node %s is defined in compose.yaml, and only added nodes can be removed; `kubectl drain %[1]s` empties it", name))
	}
	adder, err := m.adder()
	if err != nil {
		return err
	}
	// Nothing is removed from the engine for a caller who may not delete the objects.
	hasNode, hasSecret, err := m.forget(ctx, pipeline.Request{User: user, DryRun: true}, name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), engineTimeout)
	defer cancel()
	answer, err := adder.Ask(ctx, removal(name, dryRun))
	switch added := hasSecret || answer.GetFound(); {
	case err != nil:
		return apierrors.NewServiceUnavailable(fmt.Sprintf("asking %s to remove node %s: %v", adder.Name, name, err))
	case !added && hasNode:
		return apierrors.NewBadRequest(fmt.Sprintf("node %s is not from `wherry node add`; `kubectl delete node %[1]s` deletes the object", name))
	case !added:
		return apierrors.NewNotFound(kinds.Node.GroupResource(), name)
	}
	_, _, err = m.forget(ctx, pipeline.Request{User: user, DryRun: dryRun}, name)
	return err
}

func removal(name string, dryRun bool) *wherryv1.AnswerResponse {
	return &wherryv1.AnswerResponse{Question: &wherryv1.AnswerResponse_RemoveNode{RemoveNode: &wherryv1.RemoveNode{Name: name, DryRun: dryRun}}}
}

// forget deletes a node's two objects together, and says which there were.
func (m *Members) forget(ctx context.Context, request pipeline.Request, name string) (hadNode, hadSecret bool, err error) {
	_, err = m.Pipeline.Run(ctx, request, func(tx *pipeline.Tx) error {
		secret, err := pipeline.Find[*corev1.Secret](tx, kinds.Secret, join.Namespace, join.SecretName(name))
		if hadSecret = secret != nil && secret.Type == join.SecretType; hadSecret {
			_, err = tx.Delete(secretTarget(name), metav1.DeleteOptions{})
		}
		if err != nil {
			return err
		}
		_, err = tx.Delete(nodeTarget(name), metav1.DeleteOptions{})
		if hadNode = err == nil; apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	return hadNode, hadSecret, err
}

// abandon takes back a node whose containers could not be made.
func (m *Members) abandon(ctx context.Context, adder *questions.Attendee, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), engineTimeout)
	defer cancel()
	_, err := adder.Ask(ctx, removal(name, false))
	if err == nil {
		_, _, err = m.forget(ctx, pipeline.Request{User: auth.Gateway}, name)
	}
	if err != nil {
		slog.Warn("a node that could not be added is still there; remove it with `wherry node rm`", "node", name, "error", err)
	}
}
