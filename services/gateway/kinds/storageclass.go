package kinds

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// StorageClass says how the volumes for claims are made.
var StorageClass = define(Kind{
	GroupVersionKind: storagev1.SchemeGroupVersion.WithKind("StorageClass"),
	Plural:           "storageclasses",
	ShortNames:       []string{"sc"},
	ReturnDeleted:    true,
	Columns: columns{
		nameColumn,
		text("Provisioner", "What makes the volumes."),
		text("ReclaimPolicy", "What becomes of a volume when its claim is deleted."),
		text("VolumeBindingMode", "Whether a volume is made at once, or for the first pod."),
		text("AllowVolumeExpansion", "Whether a claim can grow."),
		ageColumn,
	},
}, rules[storagev1.StorageClass]{
	list: &storagev1.StorageClassList{},
	defaults: func(c *storagev1.StorageClass) {
		c.ReclaimPolicy = cmp.Or(c.ReclaimPolicy, new(corev1.PersistentVolumeReclaimDelete))
		c.VolumeBindingMode = cmp.Or(c.VolumeBindingMode, new(storagev1.VolumeBindingImmediate))
	},
	validate: validateStorageClass,
	cells: func(c *storagev1.StorageClass) []any {
		name := c.Name
		if c.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" || c.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true" {
			name += " (default)"
		}
		return []any{
			name, c.Provisioner, string(ptr.Deref(c.ReclaimPolicy, "")), string(ptr.Deref(c.VolumeBindingMode, "")),
			ptr.Deref(c.AllowVolumeExpansion, false), age(c),
		}
	},
})

func validateStorageClass(at check.Field, c, old *storagev1.StorageClass) {
	at.Child("provisioner").Needs(strings.ToLower(c.Provisioner), content.IsLabelKey)
	validateParameters(at.Child("parameters"), c.Parameters)
	if *c.ReclaimPolicy != "" {
		check.OneOf(at.Child("reclaimPolicy"), c.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain)
	}
	check.OneOf(at.Child("volumeBindingMode"), c.VolumeBindingMode, storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
	terms := []map[string]check.Unique[string]{nil} // Kubernetes refuses an empty term as a duplicate.
	for i, term := range c.AllowedTopologies {
		at := at.Child("allowedTopologies").Index(i).Child("matchLabelExpressions")
		allowed := validateTopology(at, term.MatchLabelExpressions)
		if slices.ContainsFunc(terms, func(earlier map[string]check.Unique[string]) bool { return !check.Differ(earlier, allowed) }) {
			at.Duplicate("")
		}
		terms = append(terms, allowed)
	}
	if old != nil {
		at.Child("provisioner").Immutable(c.Provisioner, old.Provisioner)
		at.Child("parameters").Immutable(c.Parameters, old.Parameters)
		at.Child("reclaimPolicy").Immutable(c.ReclaimPolicy, old.ReclaimPolicy)
		at.Child("volumeBindingMode").Immutable(c.VolumeBindingMode, old.VolumeBindingMode)
	}
}

// validateTopology returns the values that are allowed for each label.
func validateTopology(at check.Field, requirements []corev1.TopologySelectorLabelRequirement) map[string]check.Unique[string] {
	allowed := map[string]check.Unique[string]{}
	for i, r := range requirements {
		at := at.Index(i)
		at.Child("key").QualifiedName(r.Key)
		if allowed[r.Key] != nil {
			at.Child("key").Duplicate(r.Key)
		}
		allowed[r.Key] = check.Unique[string]{}
		at.Child("values").NotEmpty(len(r.Values))
		for j, value := range r.Values {
			allowed[r.Key].Add(at.Child("values").Index(j), value)
		}
	}
	return allowed
}

const (
	maxParameters      = 512
	maxParametersBytes = 256 << 10
)

func validateParameters(at check.Field, parameters map[string]string) {
	if _, found := parameters[""]; found {
		at.Invalid("", "a key cannot be empty")
	}
	if len(parameters) > maxParameters {
		at.TooLong(maxParameters)
	} else if bytesIn(parameters) > maxParametersBytes {
		at.TooLong(maxParametersBytes)
	}
}

func bytesIn(entries map[string]string) int {
	size := 0
	for key, value := range entries {
		size += len(key) + len(value)
	}
	return size
}
