package kinds

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
)

// EventV1 is an Event as the group events.k8s.io shows it.
var EventV1 = defineOver(Event, Kind{
	GroupVersionKind:   eventsv1.SchemeGroupVersion.WithKind("Event"),
	Plural:             "events",
	ShortNames:         []string{"ev"},
	Namespaced:         true,
	CreateOnUpdate:     true,
	IgnoresPropagation: true,
	Columns:            Event.Columns,
}, rules[eventsv1.Event]{
	list:     &eventsv1.EventList{},
	name:     nameIsPathSegment,
	validate: validateEventV1,
	fields: func(e *eventsv1.Event) fields.Set {
		set := fields.Set{"reason": e.Reason, "reportingController": e.ReportingController, "type": e.Type}
		for name, value := range eventFields(coreEvent(e)) {
			if name, found := strings.CutPrefix(name, "involvedObject."); found {
				set["regarding."+name] = value
			}
		}
		return set
	},
}, coreEvent, func(e *corev1.Event) *eventsv1.Event {
	return &eventsv1.Event{
		ObjectMeta: e.ObjectMeta, EventTime: e.EventTime, Series: (*eventsv1.EventSeries)(e.Series),
		ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
		Action: e.Action, Reason: e.Reason, Type: e.Type, Note: e.Message, Regarding: e.InvolvedObject, Related: e.Related,
		DeprecatedSource: e.Source, DeprecatedCount: e.Count,
		DeprecatedFirstTimestamp: e.FirstTimestamp, DeprecatedLastTimestamp: e.LastTimestamp,
	}
})

func coreEvent(e *eventsv1.Event) *corev1.Event {
	return &corev1.Event{
		ObjectMeta: e.ObjectMeta, EventTime: e.EventTime, Series: (*corev1.EventSeries)(e.Series),
		ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
		Action: e.Action, Reason: e.Reason, Type: e.Type, Message: e.Note, InvolvedObject: e.Regarding, Related: e.Related,
		Source: e.DeprecatedSource, Count: e.DeprecatedCount,
		FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp,
	}
}

// validateEventV1 names most fields as the core group does, because Kubernetes does so.
func validateEventV1(at check.Field, e, old *eventsv1.Event) {
	validateEvent(at, coreEvent(e), "reportingController")
	if s := e.Series; s != nil && (old == nil || check.Differ(s, old.Series)) {
		if s.Count < 2 {
			at.Child("series", "count").Invalid(s.Count, "must be 2 or more")
		}
		if s.LastObservedTime.IsZero() {
			at.Child("series", "lastObservedTime").Required("")
		}
	}
	if old != nil {
		was := lastingEventFields(old)
		for name, value := range check.Sorted(lastingEventFields(e)) {
			at.Child(name).Immutable(value, was[name])
		}
		return
	}
	at.Child("metadata", "name").Optional(e.Name, validation.IsDNS1123Subdomain)
	if e.EventTime.IsZero() {
		at.Child("eventTime").Required("")
	}
	if e.Type != corev1.EventTypeNormal && e.Type != corev1.EventTypeWarning {
		at.Child("type").Invalid(e.Type, "must be Normal or Warning")
	}
	values, empty := lastingEventFields(e), lastingEventFields(&eventsv1.Event{})
	for _, name := range []string{"firstTimestamp", "lastTimestamp", "count", "source"} {
		if check.Differ(values[name], empty[name]) {
			at.Child(name).Invalid(values[name], "is deprecated, and must be left out")
		}
	}
}

func lastingEventFields(e *eventsv1.Event) map[string]any {
	return map[string]any{
		"involvedObject": e.Regarding, "related": e.Related, "action": e.Action, "reason": e.Reason, "type": e.Type, "message": e.Note,
		"reportingController": e.ReportingController, "reportingInstance": e.ReportingInstance, "source": e.DeprecatedSource,
		"eventTime": e.EventTime.Truncate(time.Microsecond).UTC().String(), "count": e.DeprecatedCount,
		"firstTimestamp": e.DeprecatedFirstTimestamp, "lastTimestamp": e.DeprecatedLastTimestamp,
	}
}
