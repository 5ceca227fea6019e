package kinds

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"wherry.dev/wherry/services/internal/check"
)

// Event reports something that happened to an object.
var Event = define(Kind{
	GroupVersionKind:   corev1.SchemeGroupVersion.WithKind("Event"),
	Plural:             "events",
	ShortNames:         []string{"ev"},
	Namespaced:         true,
	CreateOnUpdate:     true,
	IgnoresPropagation: true,
	Columns: columns{
		text("Last Seen", "The time since it last happened."),
		text("Type", "Normal or Warning."),
		text("Reason", "What happened, in one word."),
		text("Object", "What it happened to."),
		wide(text("Subobject", "The part of the object, such as a container.")),
		wide(text("Source", "Who reported it.")),
		text("Message", "What happened, in a sentence."),
		wide(text("First Seen", "The time since it first happened.")),
		wide(text("Count", "How often it has happened.")),
		wide(nameColumn),
	},
}, rules[corev1.Event]{
	list:           &corev1.EventList{},
	name:           nameIsPathSegment,
	bareFinalizers: true,
	validate:       func(at check.Field, e, _ *corev1.Event) { validateEvent(at, e, "reportingComponent") },
	fields:         eventFields,
	cells:          eventCells,
})

const (
	maxEventWord    = 128
	maxEventMessage = 1024
)

// validateEvent takes the name that the request's group has for the field of the reporter.
func validateEvent(at check.Field, e *corev1.Event, reporter string) {
	namespace, about := at.Child("involvedObject", "namespace"), e.InvolvedObject.Namespace
	// An Event with an eventTime comes from a newer recorder, and is held to that one's rules.
	if e.EventTime.IsZero() {
		if e.Namespace != cmp.Or(about, metav1.NamespaceDefault) {
			namespace.Invalid(about, "must be the Event's namespace")
		}
		return
	}
	if about == "" && e.Namespace != metav1.NamespaceDefault && e.Namespace != metav1.NamespaceSystem {
		namespace.Invalid(about, "must be the Event's namespace")
	}
	at.Child(reporter).Present(e.ReportingController)
	at.Child(reporter).QualifiedName(e.ReportingController)
	limit := func(name, value string, length int) {
		if len(value) > length {
			at.Child(name).Invalid("", fmt.Sprintf("may have %d characters at most", length))
		}
	}
	word := func(name, value string) {
		at.Child(name).Present(value)
		limit(name, value, maxEventWord)
	}
	word("reportingInstance", e.ReportingInstance)
	word("action", e.Action)
	word("reason", e.Reason)
	limit("message", e.Message, maxEventMessage)
}

func eventFields(e *corev1.Event) fields.Set {
	about := e.InvolvedObject
	return fields.Set{
		"involvedObject.kind":            about.Kind,
		"involvedObject.namespace":       about.Namespace,
		"involvedObject.name":            about.Name,
		"involvedObject.uid":             string(about.UID),
		"involvedObject.apiVersion":      about.APIVersion,
		"involvedObject.resourceVersion": about.ResourceVersion,
		"involvedObject.fieldPath":       about.FieldPath,
		"reason":                         e.Reason,
		"reportingComponent":             e.ReportingController,
		"source":                         cmp.Or(e.Source.Component, e.ReportingController),
		"type":                           e.Type,
	}
}

func eventCells(e *corev1.Event) []any {
	first := cmp.Or(e.FirstTimestamp.Time, e.EventTime.Time)
	last, count := cmp.Or(e.LastTimestamp.Time, first), cmp.Or(e.Count, 1)
	if e.Series != nil {
		last, count = e.Series.LastObservedTime.Time, e.Series.Count
	}
	object := strings.ToLower(e.InvolvedObject.Kind)
	if e.InvolvedObject.Name != "" {
		object += "/" + e.InvolvedObject.Name
	}
	source := cmp.Or(e.Source.Component, e.ReportingController)
	if instance := cmp.Or(e.Source.Host, e.ReportingInstance); instance != "" {
		source += ", " + instance
	}
	return []any{
		since(last), e.Type, e.Reason, object, e.InvolvedObject.FieldPath, source,
		strings.TrimSpace(e.Message), since(first), int64(count), e.Name,
	}
}
