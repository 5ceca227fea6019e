package auth

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/reconcile"
)

// Action is what a caller asks to do to objects.
type Action struct {
	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	Verb                         string
	Kind                         *kinds.Kind
	Subresource, Namespace, Name string
}

// Authorize returns a 403 unless user may take the action.
func Authorize(user User, action Action) error {
	if permitted(user, action) {
		return nil
	}
	scope := "at the cluster scope"
	if action.Namespace != "" {
		scope = fmt.Sprintf("in the namespace %q", action.Namespace)
	}
	return apierrors.NewForbidden(action.Kind.GroupResource(), action.Name, fmt.Errorf("User %q cannot %s resource %q in API group %q %s",
		user.Name, action.Verb, path.Join(action.Kind.Plural, action.Subresource), action.Kind.Group, scope))
}

// AuthorizePath returns a 403 unless user may use a path that is for administrators.
func AuthorizePath(user User, path string) error {
	if slices.Contains(user.Groups, masters) {
		return nil
	}
	return apierrors.NewForbidden(schema.GroupResource{}, "", fmt.Errorf("User %q cannot get path %q", user.Name, path))
}

func permitted(user User, a Action) bool {
	if slices.Contains(user.Groups, masters) || user.Name == pki.Controller.Name {
		return true
	}
	node, isAgent := user.AgentOf()
	isScheduler := user.Name == pki.Scheduler.Name
	switch a.Kind {
	case kinds.Event:
		return (isAgent || isScheduler) && a.Verb != "delete"
	case kinds.Lease:
		return isAgent && a.Namespace == corev1.NamespaceNodeLease && a.Name == node ||
			isScheduler && a.Namespace == metav1.NamespaceSystem && a.Name == reconcile.SchedulerLease
	case kinds.Node:
		return isAgent && a.Name == node && a.Verb != "delete"
	case kinds.Pod:
		return isAgent && (a.Subresource == "status" || a.Verb == "delete") ||
			isScheduler && (a.Subresource == "status" || a.Subresource == "binding")
	}
	return false
}

// AuthorizeObject narrows Authorize by the stored object: a node changes only its own pods.
func AuthorizeObject(user User, object kinds.Object) error {
	node, isAgent := user.AgentOf()
	if pod, isPod := object.(*corev1.Pod); isAgent && isPod && pod.Spec.NodeName != node {
		return apierrors.NewForbidden(kinds.Pod.GroupResource(), pod.Name, fmt.Errorf("node %q can change only the pods that are bound to it", node))
	}
	return nil
}

// Views returns the views of the feed that user may follow. The first is the one that shows
// its own writes.
func Views(user User) []string {
	if node, ok := user.AgentOf(); ok {
		return []string{feed.NodeViewPrefix + node, feed.ProxyView}
	}
	if _, ok := user.ProxyOf(); ok {
		return []string{feed.ProxyView}
	}
	switch user.Name {
	case pki.Controller.Name:
		return []string{feed.ControllerView}
	case pki.Scheduler.Name:
		return []string{feed.SchedulerView}
	}
	return nil
}
