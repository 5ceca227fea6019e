package tracing

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"wherry.dev/wherry/services/gateway/delta"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/trace"
)

const (
	// A summary names this many fields or endpoints, and shows values up to this length.
	named      = 3
	valueRunes = 60
)

// describe returns what a change says, which is never nothing. asked marks the user's own change.
func describe(kind *kinds.Kind, v past.Versions, asked bool) []news {
	said := func(verb trace.Verb, summary string) []news {
		return []news{{verb: verb, summary: summary, minor: !asked && (kind == kinds.Endpoints || kind == kinds.ControllerRevision)}}
	}
	switch {
	case v.After == nil:
		return said(trace.Deleted, "deleted")
	case v.Before != nil && v.Before.GetDeletionTimestamp() == nil && v.After.GetDeletionTimestamp() != nil:
		return said(trace.Terminating, "told to terminate")
	case asked && v.Before == nil:
		return said(trace.Stored, "stored"+essence(kind, v.After))
	case asked && !upkeep(v):
		return said(trace.Stored, "stored: "+listFields(kind, v.Edits()))
	case kind == kinds.EndpointSlice:
		before, _ := v.Before.(*discoveryv1.EndpointSlice)
		after, _ := v.After.(*discoveryv1.EndpointSlice)
		return []news{describeEndpoints(cmp.Or(before, &discoveryv1.EndpointSlice{}), after)}
	case v.Before == nil:
		return said(trace.Created, "created"+essence(kind, v.After))
	case kind == kinds.Endpoints:
		return said(trace.Updated, "updated")
	}
	if before, isPod := v.Before.(*corev1.Pod); isPod {
		after, _ := v.After.(*corev1.Pod)
		return describePod(before, after)
	}
	if milestone, reached := milestoneOf(v); reached {
		return []news{milestone}
	}
	if was, is := replicasOf(kind, v.Before), replicasOf(kind, v.After); was != is {
		return said(trace.Scaled, fmt.Sprintf("scaled from %d to %d", was, is))
	}
	if edits := v.Edits(); len(edits) > 0 {
		// A Service's status says the same as an agent's note of its host ports, and more plainly.
		noted := len(edits) == 1 && edits[0].Path.Overlaps(delta.Path{"metadata", "annotations", hostports.Annotation})
		return []news{{verb: trace.Updated, summary: "updated: " + listFields(kind, edits), minor: noted}}
	}
	status := func(object kinds.Object) delta.Document {
		return delta.Document{"status": past.Whole(object)["status"], "finalizers": strings.Join(object.GetFinalizers(), " ")}
	}
	fields := delta.Between(status(v.Before), status(v.After))
	if len(fields) == 0 {
		return []news{{verb: trace.Updated, summary: "updated its bookkeeping", minor: !asked}}
	}
	return []news{{verb: trace.Status, summary: listFields(kind, fields), minor: !asked && kind.Custom == nil}}
}

// essence returns the ending for the summary of a new object.
func essence(kind *kinds.Kind, object kinds.Object) string {
	if service, ok := object.(*corev1.Service); ok && service.Spec.ClusterIP != "" && service.Spec.ClusterIP != corev1.ClusterIPNone {
		return " with the address " + service.Spec.ClusterIP
	}
	if replicas := replicasOf(kind, object); replicas >= 0 {
		return " with " + count(int(replicas), "replica")
	}
	return ""
}

// replicasOf returns -1 for an object that has no scale.
func replicasOf(kind *kinds.Kind, object kinds.Object) int32 {
	if kind.Scale != nil {
		if scale, err := kind.Scale(object); err == nil {
			return scale.Spec.Replicas
		}
	}
	return -1
}

func listFields(kind *kinds.Kind, fields []delta.Field) string {
	phrases := make([]string, len(fields))
	for i, field := range fields {
		path := strings.TrimPrefix(strings.TrimPrefix(field.Path.String(), "spec.template.spec."), "spec.")
		was, is := shortValue(field.Before), shortValue(field.After)
		if kind == kinds.Secret {
			was, is = "", ""
		}
		switch {
		case field.After == nil:
			phrases[i] = path + " removed"
		case field.Before == nil && is != "":
			phrases[i] = path + " set to " + is
		case field.Before == nil:
			phrases[i] = path + " added"
		case was != "" && is != "":
			phrases[i] = path + " " + was + " → " + is
		default:
			phrases[i] = path + " changed"
		}
	}
	return list(phrases)
}

// shortValue returns "" for what would not fit in a line.
func shortValue(value any) string {
	switch value.(type) {
	case string, bool, int64, float64:
		if text := fmt.Sprint(value); len([]rune(text)) <= valueRunes && !strings.Contains(text, "\n") {
			return text
		}
	}
	return ""
}

func list(phrases []string) string {
	if more := len(phrases) - named; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(phrases[:named], ", "), more)
	}
	return strings.Join(phrases, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
