package kinds

import corev1 "k8s.io/api/core/v1"

// TemplateOf returns the pod template of a workload or a PodTemplate, or nil.
func TemplateOf(object Object) *corev1.PodTemplateSpec {
	if bare, ok := object.(*corev1.PodTemplate); ok {
		return &bare.Template
	}
	template, _ := templateOf(object)
	return template
}
