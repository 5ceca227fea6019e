package auth

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/reconcile"
)

// servicePermitted holds what the cluster's own services may do. No change to a role can take it away.
func servicePermitted(user User, a Action) bool {
	if user.Name == pki.Controller.Name || joins(user, a) {
		return true
	}
	node, isAgent := user.AgentOf()
	isScheduler := user.Name == pki.Scheduler.Name
	if a.Verb != "create" && a.Verb != "update" && a.Verb != "patch" && a.Verb != "delete" {
		// They read through their views, which show each only what it needs.
		return false
	}
	switch a.GroupResource {
	case kinds.Event.GroupResource():
		return (isAgent || isScheduler) && a.Verb != "delete"
	case kinds.Lease.GroupResource():
		return isAgent && a.Namespace == corev1.NamespaceNodeLease && a.Name == node ||
			isScheduler && a.Namespace == metav1.NamespaceSystem && a.Name == reconcile.SchedulerLease
	case kinds.Node.GroupResource():
		return isAgent && a.Name == node && a.Verb != "delete" && (a.Subresource == "" || a.Subresource == "status")
	case kinds.Pod.GroupResource():
		reports, deletes := a.Subresource == "status" && (a.Verb == "update" || a.Verb == "patch"), a.Subresource == "" && a.Verb == "delete"
		mirrors := isAgent && a.Subresource == "" && a.Verb == "create" // Admission refuses any other pod.
		return mirrors || (isAgent || isScheduler) && (reports || deletes) || isScheduler && a.Subresource == "binding" && a.Verb == "create"
	case kinds.PodCertificateRequest.GroupResource():
		return isAgent && a.Verb == "create" && a.Subresource == "" // Admission holds it to the node's own pods.
	case kinds.PersistentVolume.GroupResource():
		return (isAgent || isScheduler) && a.Verb == "update" && a.Subresource == ""
	case kinds.PersistentVolumeClaim.GroupResource():
		return isScheduler && a.Verb == "update" && a.Subresource == ""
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
		return []string{feed.NodeViewPrefix + node, feed.PortsView}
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
