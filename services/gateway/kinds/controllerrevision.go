package kinds

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/internal/check"
)

// ControllerRevision is a snapshot that a controller can roll back to.
var ControllerRevision = define(Kind{
	GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("ControllerRevision"),
	Plural:           "controllerrevisions",
	Namespaced:       true,
	Columns: columns{
		nameColumn,
		text("Controller", "The object that this is a revision of."),
		text("Revision", "The revision's number."),
		ageColumn,
	},
}, rules[appsv1.ControllerRevision]{
	list: &appsv1.ControllerRevisionList{},
	validate: func(at check.Field, r, old *appsv1.ControllerRevision) {
		check.NotNegative(at.Child("revision"), &r.Revision)
		if old == nil {
			at.Child("data").JSONObject(r.Data.Raw)
		} else {
			at.Child("data").Immutable(r.Data, old.Data)
		}
	},
	cells: func(r *appsv1.ControllerRevision) []any {
		controller := none
		if owner := metav1.GetControllerOf(r); owner != nil {
			kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
			controller = strings.ToLower(kind.String()) + "/" + owner.Name
		}
		return []any{r.Name, controller, r.Revision, age(r)}
	},
})
