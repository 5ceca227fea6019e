package readiness

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/progress"
	"wherry.dev/wherry/services/gateway/replica"
)

// workload is something that takes time to become ready: a pod, what makes pods, or a definition.
type workload struct {
	Subject
	progress.State
	podLabels labels.Set
}

func workloadOf(subject Subject, object kinds.Object) (workload, bool) {
	w := workload{Subject: subject}
	if definition, ok := object.(*apiextensionsv1.CustomResourceDefinition); ok {
		if c := apihelpers.FindCRDCondition(definition, apiextensionsv1.NamesAccepted); c == nil {
			w.Lacks = "it is not established"
		} else if c.Status != apiextensionsv1.ConditionTrue {
			w.Lacks = "its names were not accepted: " + c.Message
		}
		return w, true
	}
	state, ok := progress.Of(object)
	if ok {
		w.State, w.podLabels = state, state.Template.Labels
	}
	return w, ok
}

// assessDeletedJob goes by a Job's last Event, because ttlSecondsAfterFinished may have removed it
// before the rest of its file was ready.
func (m *Monitor) assessDeletedJob(ctx context.Context, subject Subject) ([]Problem, error) {
	events, err := m.replica.List(ctx, replica.Query{Selection: replica.Selection{
		Kind: kinds.Event, Namespace: subject.Namespace,
		Fields: fields.SelectorFromSet(fields.Set{"involvedObject.kind": kinds.Job.Kind, "involvedObject.name": subject.Name}),
	}})
	problem := subject.problem("Deleted", "it has been deleted")
	if problem.Final = true; len(events.Objects) == 0 {
		return []Problem{problem}, err
	}
	object, err := slices.MaxFunc(events.Objects, func(a, b *replica.Object) int { return cmp.Compare(a.Revision, b.Revision) }).Decode(kinds.Event)
	switch last, _ := object.(*corev1.Event); {
	case err != nil, last.Reason == "Completed":
		return nil, err
	case last.Type == corev1.EventTypeWarning:
		problem.Reason, problem.Message = last.Reason, last.Message
	}
	return []Problem{problem}, nil
}
