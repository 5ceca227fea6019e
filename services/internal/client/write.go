package client

import (
	"fmt"
	"hash/fnv"
	"path"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
)

// Write is one change to ask for. It is a plain value, so a test can look at what a plan wants.
type Write struct {
	Verb wherryv1.Verb
	cache.Ref
	Subresource string
	// One of the next three is the body, according to the verb.
	Object  cache.Object
	Patch   []byte
	Options *metav1.DeleteOptions
	// Cause is the change that led to this write. The reconcile loop fills it in where it is zero.
	Cause cache.Stamp
}

// Create asks for a new object.
func Create(object cache.Object) Write {
	return Write{Verb: wherryv1.Verb_VERB_CREATE, Ref: cache.RefOf(object), Object: object}
}

// Update replaces an object, all but its status. It is refused if the object has a
// resourceVersion that is no longer current.
func Update(object cache.Object) Write {
	return Write{Verb: wherryv1.Verb_VERB_UPDATE, Ref: cache.RefOf(object), Object: object}
}

// UpdateStatus is Update for the status and metadata.
func UpdateStatus(object cache.Object) Write { return Update(object).On("status") }

// Patch applies a JSON merge patch. A metadata.resourceVersion in it is a precondition.
func Patch(ref cache.Ref, patch []byte) Write {
	return Write{Verb: wherryv1.Verb_VERB_PATCH, Ref: ref, Patch: patch}
}

// Delete asks for an object's deletion.
func Delete(ref cache.Ref, options metav1.DeleteOptions) Write {
	return Write{Verb: wherryv1.Verb_VERB_DELETE, Ref: ref, Options: &options}
}

// Bind assigns a pod to a node.
func Bind(pod *corev1.Pod, node string) Write {
	return Write{Verb: wherryv1.Verb_VERB_CREATE, Ref: cache.RefOf(pod), Subresource: "binding", Object: &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}}
}

// On directs the write at a subresource.
func (w Write) On(subresource string) Write {
	w.Subresource = subresource
	return w
}

// Because names the write's cause.
func (w Write) Because(cause cache.Stamp) Write {
	w.Cause = cause
	return w
}

// Event is something to tell the users of an object.
type Event struct {
	About cache.Object
	// FieldPath narrows it to a part of the object, such as "spec.containers{web}".
	FieldPath string
	Source    corev1.EventSource
	// Type is corev1.EventTypeNormal or corev1.EventTypeWarning.
	Type, Reason, Message string
}

// Record reports an event. The gateway sets the times, and counts an event that it already has
// instead of storing it twice.
func Record(e Event) Write {
	apiVersion, kind := cache.TypeOf(e.About)
	namespace := e.About.GetNamespace()
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	object := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: e.name()},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: apiVersion, Kind: kind, FieldPath: e.FieldPath,
			Namespace: e.About.GetNamespace(), Name: e.About.GetName(),
			UID: e.About.GetUID(), ResourceVersion: e.About.GetResourceVersion(),
		},
		Source: e.Source, ReportingController: e.Source.Component, ReportingInstance: e.Source.Host,
		Type: e.Type, Reason: e.Reason, Message: e.Message,
	}
	return Write{Verb: wherryv1.Verb_VERB_RECORD, Ref: cache.RefOf(object), Object: object}
}

// name is the same for every repeat of the event, so that nobody has to remember the first.
func (e Event) name() string {
	hash := fnv.New64a()
	for _, part := range []string{string(e.About.GetUID()), e.FieldPath, e.Source.Component, e.Type, e.Reason, e.Message} {
		_, _ = hash.Write(append([]byte(part), 0))
	}
	suffix := "." + strconv.FormatUint(hash.Sum64(), 16)
	name := e.About.GetName()
	name = name[:min(len(name), validation.DNS1123SubdomainMaxLength-len(suffix))]
	return strings.TrimRight(name, ".-") + suffix
}

func (w Write) encode() (*wherryv1.Write, error) {
	body := w.Patch
	var err error
	switch {
	case w.Object != nil:
		body, err = w.Object.Marshal()
	case w.Options != nil:
		body, err = w.Options.Marshal()
	}
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", w.Ref, err)
	}
	return &wherryv1.Write{
		Verb: w.Verb, Resource: w.Resource, Subresource: w.Subresource, Namespace: w.Namespace, Name: w.Name,
		Body: body, Cause: w.Cause.Revision, Origin: w.Cause.Origin,
	}, nil
}

// String reads like "update pods/default/web/status".
func (w Write) String() string {
	verb := strings.ToLower(strings.TrimPrefix(w.Verb.String(), "VERB_"))
	if binding, binds := w.Object.(*corev1.Binding); binds {
		return "bind " + w.Ref.String() + " to " + binding.Target.Name
	}
	return verb + " " + path.Join(w.Ref.String(), w.Subresource)
}
