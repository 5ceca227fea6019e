package pipeline

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

// admitToNamespace lets a new object into a namespace that exists and is not being deleted.
func (tx *Tx) admitToNamespace(target Target) error {
	if !target.Kind.Namespaced {
		return nil
	}
	home := Target{Kind: kinds.Namespace, Name: target.Namespace}
	namespace, err := Peek[*corev1.Namespace](tx, home.Kind, "", home.Name)
	if err != nil {
		return err
	}
	if namespace == nil {
		return apierrors.NewNotFound(kinds.Namespace.GroupResource(), target.Namespace)
	}
	if namespace.GetDeletionTimestamp() != nil {
		refusal := apierrors.NewForbidden(target.Kind.GroupResource(), target.Name,
			fmt.Errorf("unable to create new content in namespace %s because it is being terminated", target.Namespace))
		refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{
			Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace",
			Message: fmt.Sprintf("namespace %s is being terminated", target.Namespace),
		}}
		return refusal
	}
	tx.relyOn(home.key())
	return nil
}

func protectSystemNamespaces(target Target) error {
	switch target.Name {
	case metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic:
		if target.Kind == kinds.Namespace {
			return apierrors.NewForbidden(target.Kind.GroupResource(), target.Name, errors.New("this namespace may not be deleted"))
		}
	}
	return nil
}

// requireEmptyNamespace keeps the controller from removing a namespace that holds something it
// has not seen yet. A person who takes the finalizer off is obeyed, as in Kubernetes.
func (tx *Tx) requireEmptyNamespace(target Target) error {
	if target.Kind != kinds.Namespace || !tx.request.Reaction {
		return nil
	}
	for _, kind := range tx.pipeline.Kinds.Stored() {
		if !kind.Namespaced {
			continue
		}
		left, err := tx.Scan(replica.Selection{Kind: kind, Namespace: target.Name})
		if err != nil {
			return err
		}
		if len(left) > 0 {
			return conflict(target, fmt.Errorf("it still holds %d %s", len(left), kind.Resource()))
		}
		tx.guards[store.Empty(replica.Prefix(kind.Resource(), target.Name))] = struct{}{}
	}
	return nil
}
