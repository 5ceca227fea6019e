package recovery

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/gateway/system"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/reconcile"
)

const examples = 5

// localPaths describe a cluster's own services and machines, and so are never taken from a backup.
// One that ends in a slash stands for all below it.
var localPaths = []string{
	"nodes/", "terms.wherry.dev/",
	"leases.coordination.k8s.io/kube-node-lease/",
	"leases.coordination.k8s.io/kube-system/" + reconcile.ControllerLease,
	"leases.coordination.k8s.io/kube-system/" + reconcile.SchedulerLease,
	"services/default/kubernetes", "endpoints/default/kubernetes", "endpointslices.discovery.k8s.io/default/kubernetes",
	"configmaps/kube-system/extension-apiserver-authentication",
}

func local(key string) bool {
	path := strings.TrimPrefix(key, replica.Root)
	return slices.ContainsFunc(localPaths, func(p string) bool { return p == path || strings.HasSuffix(p, "/") && strings.HasPrefix(path, p) })
}

// ofANode reports whether an object is a node's mirror pod or its admission, and so is local too.
func ofANode(object kinds.Object) bool {
	switch object := object.(type) {
	case *corev1.Pod:
		_, mirror := object.Annotations[corev1.MirrorPodAnnotationKey]
		return mirror
	case *corev1.Secret:
		return object.Namespace == join.Namespace && object.Type == join.SecretType
	}
	return false
}

var firstNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}

// usersOwn reports whether somebody has put a record there. fixtures are the keys that every cluster has.
func usersOwn(record store.Record, fixtures []string) bool {
	resource, namespace, name := replica.SplitKey(record.Key)
	switch resource {
	case kinds.Event.Resource():
		return false
	case kinds.Pod.Resource(), kinds.Secret.Resource():
		object, err := codec.FromBody(builtIn.ByResource(resource), record.Body, 0)
		return err != nil || !ofANode(object)
	case kinds.APIService.Resource():
		// The gateway makes one for each group that it serves itself.
		service, err := codec.FromBody(kinds.APIService, record.Body, 0)
		return err != nil || service.(*apiregistrationv1.APIService).Spec.Service != nil
	case kinds.ServiceAccount.Resource(), kinds.ConfigMap.Resource():
		given := map[string]string{kinds.ServiceAccount.Resource(): "default", kinds.ConfigMap.Resource(): "kube-root-ca.crt"}
		if name == given[resource] && slices.Contains(firstNamespaces, namespace) {
			return false
		}
	}
	return record.Key != lineageKey && !local(record.Key) && !slices.Contains(fixtures, record.Key)
}

func requireEmpty(current []store.Record) error {
	fixtures := system.Keys()
	var found []string
	for _, record := range current {
		if usersOwn(record, fixtures) {
			found = append(found, strings.TrimPrefix(record.Key, replica.Root))
		}
	}
	if len(found) == 0 {
		return nil
	}
	list := strings.Join(found[:min(len(found), examples)], ", ")
	if len(found) > examples {
		list += fmt.Sprintf(" and %d more", len(found)-examples)
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusConflict, Reason: metav1.StatusReasonConflict,
		Message: "the cluster is not empty, so nothing was restored: it has " + list + "; restore into a new cluster",
	}}
}
