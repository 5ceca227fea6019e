package cache

import (
	"path"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
)

// The kinds that services read or write whole. Any other comes as PartialObjectMetadata.
var (
	CertificateSigningRequests = define[certificatesv1.CertificateSigningRequest]("certificatesigningrequests.certificates.k8s.io")
	ClusterRoles               = define[rbacv1.ClusterRole]("clusterroles.rbac.authorization.k8s.io")
	ClusterTrustBundles        = define[certificatesv1.ClusterTrustBundle]("clustertrustbundles.certificates.k8s.io")
	ConfigMaps                 = define[corev1.ConfigMap]("configmaps")
	ControllerRevisions        = define[appsv1.ControllerRevision]("controllerrevisions.apps")
	CronJobs                   = define[batchv1.CronJob]("cronjobs.batch")
	CSIDrivers                 = define[storagev1.CSIDriver]("csidrivers.storage.k8s.io")
	CSINodes                   = define[storagev1.CSINode]("csinodes.storage.k8s.io")
	CSIStorageCapacities       = define[storagev1.CSIStorageCapacity]("csistoragecapacities.storage.k8s.io")
	DaemonSets                 = define[appsv1.DaemonSet]("daemonsets.apps")
	Deployments                = define[appsv1.Deployment]("deployments.apps")
	Endpoints                  = define[corev1.Endpoints]("endpoints")
	EndpointSlices             = define[discoveryv1.EndpointSlice]("endpointslices.discovery.k8s.io")
	Events                     = define[corev1.Event]("events")
	HorizontalPodAutoscalers   = define[autoscalingv2.HorizontalPodAutoscaler]("horizontalpodautoscalers.autoscaling")
	Ingresses                  = define[networkingv1.Ingress]("ingresses.networking.k8s.io")
	IngressClasses             = define[networkingv1.IngressClass]("ingressclasses.networking.k8s.io")
	Jobs                       = define[batchv1.Job]("jobs.batch")
	Leases                     = define[coordinationv1.Lease]("leases.coordination.k8s.io")
	Namespaces                 = define[corev1.Namespace]("namespaces")
	NetworkPolicies            = define[networkingv1.NetworkPolicy]("networkpolicies.networking.k8s.io")
	Nodes                      = define[corev1.Node]("nodes")
	PersistentVolumeClaims     = define[corev1.PersistentVolumeClaim]("persistentvolumeclaims")
	PersistentVolumes          = define[corev1.PersistentVolume]("persistentvolumes")
	PodCertificateRequests     = define[certificatesv1.PodCertificateRequest]("podcertificaterequests.certificates.k8s.io")
	PodDisruptionBudgets       = define[policyv1.PodDisruptionBudget]("poddisruptionbudgets.policy")
	Pods                       = define[corev1.Pod]("pods")
	PriorityClasses            = define[schedulingv1.PriorityClass]("priorityclasses.scheduling.k8s.io")
	ReplicaSets                = define[appsv1.ReplicaSet]("replicasets.apps")
	ReplicationControllers     = define[corev1.ReplicationController]("replicationcontrollers")
	ResourceQuotas             = define[corev1.ResourceQuota]("resourcequotas")
	Secrets                    = define[corev1.Secret]("secrets")
	Services                   = define[corev1.Service]("services")
	ServiceAccounts            = define[corev1.ServiceAccount]("serviceaccounts")
	StatefulSets               = define[appsv1.StatefulSet]("statefulsets.apps")
	StorageClasses             = define[storagev1.StorageClass]("storageclasses.storage.k8s.io")
	VolumeAttachments          = define[storagev1.VolumeAttachment]("volumeattachments.storage.k8s.io")
)

// Object is an API object that has Kubernetes' protobuf form.
type Object interface {
	metav1.Object
	runtime.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

var (
	constructors = map[string]func() Object{}
	resourceOf   = map[reflect.Type]string{}
)

// Kind reads the objects of one resource from a State, with their type. What it returns is
// shared: copy an object before changing it. Lists are in the order of namespace and name.
type Kind[T Object] struct {
	// Resource is the plural name, with the group if there is one.
	Resource string
}

func define[S any, T interface {
	*S
	Object
}](resource string) Kind[T] {
	constructors[resource] = func() Object { return T(new(S)) }
	resourceOf[reflect.TypeFor[T]()] = resource
	return Kind[T]{Resource: resource}
}

// RefOf returns the Ref of an object of one of the kinds above.
func RefOf(object Object) Ref {
	return Ref{resourceOf[reflect.TypeOf(object)], object.GetNamespace(), object.GetName()}
}

// TypeOf returns the apiVersion and kind of an object of one of the kinds above. Objects in a
// cache do not carry them. Bare metadata has those that its maker has given it.
func TypeOf(object Object) (apiVersion, kind string) {
	if partial, ok := object.(*metav1.PartialObjectMetadata); ok {
		return partial.APIVersion, partial.Kind
	}
	// A Go package of k8s.io/api is named for its version, and a type for its kind.
	t := reflect.TypeOf(object).Elem()
	group := schema.ParseGroupResource(RefOf(object).Resource).Group
	return schema.GroupVersion{Group: group, Version: path.Base(t.PkgPath())}.String(), t.Name()
}

// Ref names an object of this kind.
func (k Kind[T]) Ref(namespace, name string) Ref { return Ref{k.Resource, namespace, name} }

// Get returns one object.
func (k Kind[T]) Get(s *State, namespace, name string) (T, bool) {
	object, ok := s.Get(k.Ref(namespace, name)).(T)
	return object, ok
}

// All returns the objects of every namespace.
func (k Kind[T]) All(s *State) []T { return typed[T](s.all(k.Resource)) }

// In returns the objects of one namespace.
func (k Kind[T]) In(s *State, namespace string) []T {
	return typed[T](s.lookup(k.Resource, byNamespace, namespace))
}

// OwnedBy returns the objects that name owner among their ownerReferences.
func (k Kind[T]) OwnedBy(s *State, owner types.UID) []T {
	return typed[T](s.lookup(k.Resource, byOwner, string(owner)))
}

// Matching returns the objects of a namespace whose labels match selector.
func (k Kind[T]) Matching(s *State, namespace string, selector labels.Selector) []T {
	requirements, selectable := selector.Requirements()
	if !selectable {
		return nil
	}
	by, key := byNamespace, namespace
	for _, requirement := range requirements {
		values := requirement.ValuesUnsorted()
		switch requirement.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			if len(values) == 1 {
				by, key = byLabel, labelKey(namespace, requirement.Key(), values[0])
			}
		default:
		}
	}
	var matching []T
	for _, object := range typed[T](s.lookup(k.Resource, by, key)) {
		if selector.Matches(labels.Set(object.GetLabels())) {
			matching = append(matching, object)
		}
	}
	return matching
}

// Sides returns the object before and after a change. Either is nil where the object did not
// exist, and ok is false if the change is to another kind.
func (k Kind[T]) Sides(c Change) (before, after T, ok bool) {
	before, _ = c.Before.(T)
	after, _ = c.After.(T)
	return before, after, c.Resource == k.Resource
}

func typed[T Object](objects []Object) []T {
	list := make([]T, 0, len(objects))
	for _, object := range objects {
		if whole, ok := object.(T); ok {
			list = append(list, whole)
		}
	}
	return list
}
