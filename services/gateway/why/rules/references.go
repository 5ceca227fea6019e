package rules

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Reference is a place where a pod's spec names a ConfigMap or a Secret.
type Reference struct {
	// Kind is ConfigMap or Secret. Key is empty if any keys will do.
	Kind, Name, Key   string
	optional          bool
	namePath, keyPath string
	// user is what needs it, such as "the variable PORT".
	user string
}

// References returns what a pod's spec draws on.
func References(spec *corev1.PodSpec) (refs []Reference) {
	add := func(kind, name, namePath, user string, optional *bool, key, keyPath string) {
		refs = append(refs, Reference{kind, name, key, ptr.Deref(optional, false), namePath, keyPath, user})
	}
	for _, c := range containersOf(&corev1.Pod{Spec: *spec}) {
		for i, from := range c.EnvFrom {
			path, user := fmt.Sprintf("%s/envFrom/%d", c.path, i), "the environment of "+c.String()
			if ref := from.ConfigMapRef; ref != nil {
				add("ConfigMap", ref.Name, path+"/configMapRef/name", user, ref.Optional, "", "")
			}
			if ref := from.SecretRef; ref != nil {
				add("Secret", ref.Name, path+"/secretRef/name", user, ref.Optional, "", "")
			}
		}
		for i, variable := range c.Env {
			path, user := fmt.Sprintf("%s/env/%d/valueFrom", c.path, i), fmt.Sprintf("the variable %s of %s", variable.Name, c)
			from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
			if ref := from.ConfigMapKeyRef; ref != nil {
				add("ConfigMap", ref.Name, path+"/configMapKeyRef/name", user, ref.Optional, ref.Key, path+"/configMapKeyRef/key")
			}
			if ref := from.SecretKeyRef; ref != nil {
				add("Secret", ref.Name, path+"/secretKeyRef/name", user, ref.Optional, ref.Key, path+"/secretKeyRef/key")
			}
		}
	}
	for i, volume := range spec.Volumes {
		files := func(kind, name, path, field string, optional *bool, items []corev1.KeyToPath) {
			path = fmt.Sprintf("/volumes/%d/%s", i, path)
			if len(items) == 0 {
				add(kind, name, path+field, "the volume "+volume.Name, optional, "", "")
			}
			for j, item := range items {
				add(kind, name, path+field, "the volume "+volume.Name, optional, item.Key, fmt.Sprintf("%s/items/%d/key", path, j))
			}
		}
		if v := volume.ConfigMap; v != nil {
			files("ConfigMap", v.Name, "configMap", "/name", v.Optional, v.Items)
		}
		if v := volume.Secret; v != nil {
			files("Secret", v.SecretName, "secret", "/secretName", v.Optional, v.Items)
		}
		for j, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if v := source.ConfigMap; v != nil {
				files("ConfigMap", v.Name, fmt.Sprintf("projected/sources/%d/configMap", j), "/name", v.Optional, v.Items)
			}
			if v := source.Secret; v != nil {
				files("Secret", v.Name, fmt.Sprintf("projected/sources/%d/secret", j), "/name", v.Optional, v.Items)
			}
		}
	}
	return refs
}
