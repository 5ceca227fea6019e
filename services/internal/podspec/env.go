package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
)

func (s scope) validateEnv(at check.Field, variables []corev1.EnvVar) {
	for i, variable := range variables {
		at.Index(i).Child("name").Needs(variable.Name, validation.IsRelaxedEnvVarName)
		if variable.ValueFrom != nil {
			s.validateValueFrom(at.Index(i).Child("valueFrom"), variable)
		}
	}
}

func (s scope) validateValueFrom(at check.Field, variable corev1.EnvVar) {
	from := variable.ValueFrom
	if ref := from.FieldRef; ref != nil {
		validateFieldRef(at.Child("fieldRef"), ref, variableFields)
	}
	if ref := from.ResourceFieldRef; ref != nil {
		validateResourceRef(at.Child("resourceFieldRef"), ref)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		validateKeyRef(at.Child("configMapKeyRef"), ref.Name, ref.Key)
	}
	if ref := from.SecretKeyRef; ref != nil {
		validateKeyRef(at.Child("secretKeyRef"), ref.Name, ref.Key)
	}
	if ref := from.FileKeyRef; ref != nil {
		s.validateFileKeyRef(at.Child("fileKeyRef"), ref)
	}
	switch sources := check.Count(from.FieldRef != nil, from.ResourceFieldRef != nil,
		from.ConfigMapKeyRef != nil, from.SecretKeyRef != nil, from.FileKeyRef != nil); {
	case sources > 0 && variable.Value != "":
		at.Invalid("", "cannot be set together with value")
	case sources != 1:
		at.Invalid("", "needs exactly one of fieldRef, resourceFieldRef, configMapKeyRef, secretKeyRef and fileKeyRef")
	}
}

func validateKeyRef(at check.Field, name, key string) {
	at.Child("name").DNSSubdomain(name)
	at.Child("key").Needs(key, validation.IsConfigMapKey)
}

func (s scope) validateFileKeyRef(at check.Field, ref *corev1.FileKeySelector) {
	at.Child("key").Needs(ref.Key, validation.IsRelaxedEnvVarName)
	at.Child("volumeName").Needs(ref.VolumeName, validation.IsDNS1123Label)
	at.Child("path").Needs(ref.Path, noParentSteps)
	if i := slices.IndexFunc(s.spec.Volumes, func(v corev1.Volume) bool { return v.Name == ref.VolumeName }); i < 0 {
		at.Child("volumeName").NotFound(ref.VolumeName)
	} else if s.spec.Volumes[i].EmptyDir == nil {
		at.Child("volumeName").Invalid(ref.VolumeName, "must name an emptyDir volume")
	}
}

func validateEnvFrom(at check.Field, sources []corev1.EnvFromSource) {
	objectName := func(name string) []string { return apivalidation.NameIsDNSSubdomain(name, true) }
	for i, source := range sources {
		at.Index(i).Child("prefix").Optional(source.Prefix, validation.IsRelaxedEnvVarName)
		if ref := source.ConfigMapRef; ref != nil {
			at.Index(i).Child("configMapRef", "name").Needs(ref.Name, objectName)
		}
		if ref := source.SecretRef; ref != nil {
			at.Index(i).Child("secretRef", "name").Needs(ref.Name, objectName)
		}
		if (source.ConfigMapRef == nil) == (source.SecretRef == nil) {
			at.Invalid("", "each item needs exactly one of configMapRef and secretRef")
		}
	}
}
