package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/check"
)

// What a pod can learn about itself, in a variable and in a file.
var (
	variableFields = []string{
		"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
		"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
	}
	fileFields = []string{"metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"}
	// knownFields are also the pod's, but never handed out. They get a different kind of fault.
	knownFields = slices.Concat(variableFields, fileFields, []string{"spec.restartPolicy", "spec.schedulerName", "status.phase"})

	downwardResources = []string{
		"limits.cpu", "limits.ephemeral-storage", "limits.memory",
		"requests.cpu", "requests.ephemeral-storage", "requests.memory",
	}
	cpuDivisors  = []string{"1m", "1"}
	byteDivisors = []string{"1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"}
)

func validateFieldRef(at check.Field, ref *corev1.ObjectFieldSelector, allowed []string) {
	if !at.Child("fieldPath").Present(ref.FieldPath) {
		return
	}
	path, key, opened := strings.Cut(ref.FieldPath, "['")
	key, closed := strings.CutSuffix(key, "']")
	if path == "spec.host" { // The first name of the field.
		path = "spec.nodeName"
	}
	switch {
	case ref.APIVersion != "v1":
		at.Child("fieldPath").Invalid(ref.FieldPath, "apiVersion must be v1")
	case closed && path == "metadata.labels":
		at.QualifiedName(key)
	case closed && path == "metadata.annotations":
		at.QualifiedName(strings.ToLower(key))
	case opened || !slices.Contains(knownFields, path):
		at.Child("fieldPath").Invalid(ref.FieldPath, "must be metadata.labels['KEY'], metadata.annotations['KEY'] or one of "+strings.Join(allowed, ", "))
	default:
		check.OneOf(at.Child("fieldPath"), &path, allowed...)
	}
}

func validateResourceRef(at check.Field, ref *corev1.ResourceFieldSelector) {
	side, name, _ := strings.Cut(ref.Resource, ".")
	var divisors []string
	switch {
	case side != "limits" && side != "requests":
	case name == "cpu":
		divisors = cpuDivisors
	case name == "memory", name == "ephemeral-storage", IsHugePages(corev1.ResourceName(name)):
		divisors = byteDivisors
	}
	if divisors == nil {
		check.RequiredOneOf(at.Child("resource"), &ref.Resource, downwardResources...)
	} else if !ref.Divisor.IsZero() && !slices.Contains(divisors, ref.Divisor.String()) {
		at.Child("divisor").Invalid(ref.Divisor.String(), "must be one of "+strings.Join(divisors, ", "))
	}
}

func validateDownwardFile(at check.Field, file corev1.DownwardAPIVolumeFile) {
	at.Child("path").Needs(file.Path, fileInVolume)
	validateMode(at.Child("mode"), file.Mode)
	switch {
	case file.FieldRef != nil:
		validateFieldRef(at.Child("fieldRef"), file.FieldRef, fileFields)
		if file.ResourceFieldRef != nil {
			at.Invalid("resource", "fieldRef and resourceFieldRef exclude each other")
		}
	case file.ResourceFieldRef != nil:
		if at.Child("resourceFieldRef", "containerName").Present(file.ResourceFieldRef.ContainerName) {
			validateResourceRef(at.Child("resourceFieldRef"), file.ResourceFieldRef)
		}
	default:
		at.Required("needs fieldRef or resourceFieldRef")
	}
}
