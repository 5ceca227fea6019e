package kinds

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// PodTemplate is a description of pods that stands by itself.
var PodTemplate = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("PodTemplate"),
	Plural:           "podtemplates",
	Namespaced:       true,
	ReturnDeleted:    true,
	Columns: columns{
		nameColumn,
		text("Containers", containersColumn.Description),
		text("Images", imagesColumn.Description),
		text("Pod Labels", "The labels that the pods get."),
	},
}, rules[corev1.PodTemplate]{
	list:     &corev1.PodTemplateList{},
	defaults: func(t *corev1.PodTemplate) { podspec.Default(&t.Template.Spec) },
	prepare:  func(t, _ *corev1.PodTemplate) { podspec.DropGated(&t.Template.Spec) },
	validate: func(at check.Field, t, _ *corev1.PodTemplate) {
		podspec.ValidateTemplate(at.Child("template"), &t.Template)
	},
	warnings: templateWarnings("template.", func(t *corev1.PodTemplate) *corev1.PodTemplateSpec { return &t.Template }),
	changed:  func(t, old *corev1.PodTemplate) bool { return check.Differ(t.Template, old.Template) },
	cells: func(t *corev1.PodTemplate) []any {
		names, images := namesAndImages(&t.Template)
		return []any{t.Name, names, images, labels.FormatLabels(t.Template.Labels)}
	},
})
