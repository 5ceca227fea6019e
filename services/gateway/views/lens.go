package views

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/reconcile"
)

// lens decides what a view shows.
type lens interface {
	resources() []*wherryv1.Resource
	// snapshot returns everything in view. It is called once, before observe.
	snapshot(now replica.Tables) []sighting
	// observe returns what a transaction has changed in the view.
	observe(transaction []*replica.Event, now replica.Tables) []sighting
}

// form is how much of an object a view carries.
type form int

const (
	hidden form = iota
	gone
	metadata
	whole
)

// sighting is an object entering a view, changing in it, or leaving it.
type sighting struct {
	store.Record
	form form
}

// trimmed lets go of a body of which little or nothing is shown.
func (s sighting) trimmed() sighting {
	switch s.form {
	case metadata:
		s.Body, s.form = slices.Concat(s.Body[:1], codec.MetadataOnly(s.Body)), whole
	case gone:
		s.Body = nil
	default:
	}
	return s
}

// size is no less than that of the sighting's change, and is what keeping it may cost.
func (s sighting) size() int {
	const numbersAndTags = 64
	return len(s.Key) + len(s.Body) + numbersAndTags
}

func (s sighting) change(position int64) *wherryv1.Change {
	change := &wherryv1.Change{Revision: s.Revision, Origin: s.Origin, Position: position}
	change.Resource, change.Namespace, change.Name = replica.SplitKey(s.Key)
	switch s.form {
	case whole:
		change.Object = codec.WithoutManagedFields(s.Body)
	case metadata:
		change.Object = codec.MetadataOnly(s.Body)
	default:
	}
	return change
}

func sight(event *replica.Event, as form) sighting {
	if event.Deleted {
		as = gone
	}
	return sighting{event.Record, as}
}

func describe(kind *kinds.Kind, as form) *wherryv1.Resource {
	return &wherryv1.Resource{
		Name: kind.Resource(), ApiVersion: kind.GroupVersion().String(), Kind: kind.Kind,
		Namespaced: kind.Namespaced, MetadataOnly: as == metadata,
	}
}

// keyLens shows objects according to their keys alone. It has a rule for each resource.
type keyLens map[string]rule

type rule struct {
	kind *kinds.Kind
	form form
	// narrow, if not nil, gives single objects less than form.
	narrow func(namespace, name string) form
}

func wholeOf(shown ...*kinds.Kind) keyLens {
	l := keyLens{}
	for _, kind := range shown {
		l[kind.Resource()] = rule{kind: kind, form: whole}
	}
	return l
}

func (l keyLens) with(kind *kinds.Kind, narrow func(namespace, name string) form) keyLens {
	l[kind.Resource()] = rule{kind, whole, narrow}
	return l
}

var schedulerLens = wholeOf(
	kinds.Pod, kinds.Node, kinds.Namespace, kinds.PodDisruptionBudget,
	kinds.PersistentVolume, kinds.PersistentVolumeClaim, kinds.StorageClass,
).with(kinds.Lease, func(namespace, name string) form {
	if namespace == metav1.NamespaceSystem && name == reconcile.SchedulerLease {
		return whole
	}
	return hidden
})

// controllerLens shows every resource, for garbage collection, but of a Secret only its metadata.
func controllerLens(stored []*kinds.Kind) keyLens {
	l := wholeOf(
		kinds.Pod, kinds.ReplicaSet, kinds.Deployment, kinds.Service, kinds.Endpoints, kinds.EndpointSlice,
		kinds.Node, kinds.Namespace, kinds.ServiceAccount, kinds.Lease, kinds.Event,
		kinds.StatefulSet, kinds.DaemonSet, kinds.ControllerRevision, kinds.Job, kinds.CronJob, kinds.ReplicationController,
		kinds.PodDisruptionBudget, kinds.HorizontalPodAutoscaler, kinds.ResourceQuota, kinds.PriorityClass,
		kinds.PersistentVolume, kinds.PersistentVolumeClaim, kinds.StorageClass, kinds.VolumeAttachment,
		kinds.CSINode, kinds.CSIDriver, kinds.ClusterRole, kinds.CertificateSigningRequest, kinds.Ingress, kinds.IngressClass,
	).with(kinds.ConfigMap, func(_, name string) form {
		if name == "kube-root-ca.crt" {
			return whole
		}
		return metadata
	})
	for _, kind := range stored {
		if _, listed := l[kind.Resource()]; !listed {
			l[kind.Resource()] = rule{kind: kind, form: metadata}
		}
	}
	return l
}

func (l keyLens) resources() []*wherryv1.Resource {
	var resources []*wherryv1.Resource
	for _, name := range slices.Sorted(maps.Keys(l)) {
		resources = append(resources, describe(l[name].kind, l[name].form))
	}
	return resources
}

func (l keyLens) formOf(key string) form {
	resource, namespace, name := replica.SplitKey(key)
	r := l[resource]
	if r.narrow != nil {
		return r.narrow(namespace, name)
	}
	return r.form
}

func (l keyLens) snapshot(now replica.Tables) (shown []sighting) {
	for resource := range l {
		for object := range now.Objects(resource, "") {
			if as := l.formOf(object.Key); as != hidden {
				shown = append(shown, sighting{object.Record, as})
			}
		}
	}
	return shown
}

func (l keyLens) observe(transaction []*replica.Event, _ replica.Tables) (shown []sighting) {
	for _, event := range transaction {
		if as := l.formOf(event.Key); as != hidden {
			shown = append(shown, sight(event, as))
		}
	}
	return shown
}
