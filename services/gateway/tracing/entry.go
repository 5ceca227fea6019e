package tracing

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/gateway/registry"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/trace"
)

// entry is what a trace keeps of a change.
type entry struct {
	revision, transaction, cause, origin int64
	time                                 time.Time
	actor                                string

	// Object is what was written or, if told is set, the subject of the Event that was.
	Object
	uid   types.UID
	owner metav1.OwnerReference
	node  string
	// labels are a pod's, and selector a Service's.
	labels, selector map[string]string

	// news has an item for each of its steps. It may have none.
	news []news
	// routed says that the change reaches the nodes' rules.
	routed bool
	// hidden says that the caller may not read it.
	created, told, inferred, hidden bool
}

// news is one thing that a change says.
type news struct {
	verb    trace.Verb
	summary string
	minor   bool
	// gains name what has begun to serve. The critical path leads to the last of a trace's first gains.
	gains []string
}

func newEntry(served *registry.Registry, kind *kinds.Kind, change store.Change, v past.Versions, inferredCause int64) *entry {
	object := v.Latest()
	e := &entry{
		revision: change.Revision, transaction: change.Transaction, cause: max(change.Cause, inferredCause), origin: change.Origin,
		time: change.Time.UTC(), actor: change.Actor, Object: nameOf(kind, object), uid: object.GetUID(),
		created: v.Before == nil, inferred: inferredCause != 0,
	}
	for i, owner := range object.GetOwnerReferences() {
		if i == 0 || owner.Controller != nil && *owner.Controller {
			e.owner = owner
		}
	}
	switch o := object.(type) {
	case *corev1.Event:
		e.retell(served, v)
		return e
	case *corev1.Pod:
		e.node, e.labels = o.Spec.NodeName, o.Labels
	case *corev1.Service:
		e.selector = o.Spec.Selector
	}
	e.news = describe(kind, v, change.Original() && !e.inferred)
	e.routed = routed(kind, v, e.news)
	return e
}

// retell makes an Event a step of the object that it is about, if it says more than the changes do.
func (e *entry) retell(served *registry.Registry, v past.Versions) {
	event, written := v.After.(*corev1.Event)
	if e.told = true; !written {
		return
	}
	about := event.InvolvedObject
	kind := served.ByType(about.GroupVersionKind())
	if kind == nil {
		return
	}
	e.Object, e.uid = Object{Kind: served.ByResource(kind.Resource()), Namespace: about.Namespace, Name: about.Name}, about.UID
	switch {
	case e.Kind == nil:
		e.Kind = kind
	case event.Type == corev1.EventTypeWarning:
		e.news = []news{{verb: trace.Warning, summary: event.Reason + ": " + event.Message}}
	case event.Reason == "Pulling":
		e.news = []news{{verb: trace.Pulling, summary: strings.Replace(event.Message, "Pulling", "pulling", 1)}}
	case event.Reason == "Pulled":
		e.news = []news{{verb: trace.Pulled, summary: plainer.Replace(event.Message)}}
	}
	if kind == kinds.Pod {
		e.node = event.Source.Host
	}
}

var plainer = strings.NewReplacer(
	"Container image", "image", "already present on machine", "already pulled", " and can be accessed by the pod", "", "Successfully pulled", "pulled")

// routed reports whether the nodes' rules taking a change is worth a step.
func routed(kind *kinds.Kind, v past.Versions, said []news) bool {
	switch kind {
	case kinds.EndpointSlice:
		return !said[0].minor
	case kinds.NetworkPolicy:
		return true
	case kinds.Service:
		service, _ := v.Latest().(*corev1.Service)
		// A new Service has nowhere to send traffic until its endpoints come.
		return v.Before != nil && !upkeep(v) && service.Spec.ClusterIP != "" && service.Spec.ClusterIP != corev1.ClusterIPNone
	}
	return false
}
