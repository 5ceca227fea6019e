package kinds

import (
	"bytes"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// ConfigMap holds settings that pods read as files or variables.
var ConfigMap = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"),
	Plural:           "configmaps",
	ShortNames:       []string{"cm"},
	Namespaced:       true,
	Columns:          columns{nameColumn, text("Data", "The number of keys."), ageColumn},
}, rules[corev1.ConfigMap]{
	list:     &corev1.ConfigMapList{},
	validate: validateConfigMap,
	cells: func(c *corev1.ConfigMap) []any {
		return []any{c.Name, int64(len(c.Data) + len(c.BinaryData)), age(c)}
	},
})

// sealed is why an immutable ConfigMap or Secret refuses a change. Clients match on it.
const sealed = "field is immutable when `immutable` is set"

func validateConfigMap(at check.Field, c, old *corev1.ConfigMap) {
	size := validateData(at.Child("data"), c.Data) + validateData(at.Child("binaryData"), c.BinaryData)
	if size > corev1.MaxSecretSize {
		at.Child("").TooLong(corev1.MaxSecretSize)
	}
	for key := range c.Data {
		if _, both := c.BinaryData[key]; both {
			at.Child("data").Key(key).Invalid(key, "is also a key of binaryData")
		}
	}
	if old == nil || !ptr.Deref(old.Immutable, false) {
		return
	}
	if !ptr.Deref(c.Immutable, false) {
		at.Child("immutable").Forbidden(sealed)
	}
	if !maps.Equal(c.Data, old.Data) {
		at.Child("data").Forbidden(sealed)
	}
	if !maps.EqualFunc(c.BinaryData, old.BinaryData, bytes.Equal) {
		at.Child("binaryData").Forbidden(sealed)
	}
}

// validateData checks that every key can name a file, and returns the size of the values.
func validateData[V string | []byte](at check.Field, data map[string]V) (size int) {
	for key, value := range data {
		at.Key(key).Format(key, validation.IsConfigMapKey)
		size += len(value)
	}
	return size
}
