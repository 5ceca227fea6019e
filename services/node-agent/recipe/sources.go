// Package recipe turns a pod's spec into what its containers are made of: command, environment,
// identity and files. It does no I/O.
package recipe

import (
	"fmt"
	"maps"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
)

// Sources are the objects that a pod draws on, by name. One that does not exist is absent.
type Sources struct {
	ConfigMaps map[string]*corev1.ConfigMap
	Secrets    map[string]*corev1.Secret
	// External has the host paths and what the claims lead to, by the names of the pod's volumes.
	External map[string]External
	// TrustBundles are all of the cluster's, in the order of their names, if the pod mounts any.
	TrustBundles []*certificatesv1.ClusterTrustBundle
	// Tokens are what has been issued to the pod: each a token, or a key and its certificates in PEM.
	Tokens map[TokenFile]string
	// ReadFile reads what a container has left in one of the pod's emptyDirs.
	ReadFile func(volume, path string) ([]byte, error)
	// Allocatable is the node's, and stands in for the limits that a container does not set.
	Allocatable corev1.ResourceList
}

// Gather takes a pod's sources from its node's view.
func Gather(s *cache.State, pod *corev1.Pod) Sources {
	sources := Sources{ConfigMaps: map[string]*corev1.ConfigMap{}, Secrets: map[string]*corev1.Secret{}, External: externals(s, pod)}
	refs := References(pod)
	if slices.Contains(refs, AnyTrustBundle) {
		sources.TrustBundles = cache.ClusterTrustBundles.All(s)
	}
	for _, ref := range refs {
		switch object := s.Get(ref).(type) {
		case *corev1.ConfigMap:
			sources.ConfigMaps[ref.Name] = object
		case *corev1.Secret:
			sources.Secrets[ref.Name] = object
		}
	}
	if node, ok := cache.Nodes.Get(s, "", pod.Spec.NodeName); ok {
		sources.Allocatable = node.Status.Allocatable
	}
	return sources
}

// Same reports whether no ConfigMap, Secret, trust bundle or external volume has changed. A cache replaces what it changes.
func (s Sources) Same(other Sources) bool {
	return maps.Equal(s.ConfigMaps, other.ConfigMaps) && maps.Equal(s.Secrets, other.Secrets) && maps.Equal(s.External, other.External) &&
		slices.Equal(s.TrustBundles, other.TrustBundles)
}

// References returns the ConfigMaps, Secrets and claims that a pod names, and AnyTrustBundle if it mounts one.
func References(pod *corev1.Pod) []cache.Ref {
	refs := claims.Of(pod)
	configMap := func(name string) { refs = append(refs, cache.ConfigMaps.Ref(pod.Namespace, name)) }
	secret := func(name string) { refs = append(refs, cache.Secrets.Ref(pod.Namespace, name)) }
	for _, login := range pod.Spec.ImagePullSecrets {
		secret(login.Name)
	}
	for _, volume := range pod.Spec.Volumes {
		projected, _ := projection(volume)
		for _, source := range projected.Sources {
			if source.ConfigMap != nil {
				configMap(source.ConfigMap.Name)
			}
			if source.Secret != nil {
				secret(source.Secret.Name)
			}
			if source.ClusterTrustBundle != nil {
				refs = append(refs, AnyTrustBundle)
			}
		}
	}
	for _, c := range Containers(pod) {
		for _, from := range c.EnvFrom {
			if from.ConfigMapRef != nil {
				configMap(from.ConfigMapRef.Name)
			}
			if from.SecretRef != nil {
				secret(from.SecretRef.Name)
			}
		}
		for _, variable := range c.Env {
			from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
			if from.ConfigMapKeyRef != nil {
				configMap(from.ConfigMapKeyRef.Name)
			}
			if from.SecretKeyRef != nil {
				secret(from.SecretKeyRef.Name)
			}
		}
	}
	return refs
}

// Containers returns a pod's init containers, its own, and its ephemeral ones.
func Containers(pod *corev1.Pod) []corev1.Container {
	all := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, c := range pod.Spec.EphemeralContainers {
		all = append(all, corev1.Container(c.EphemeralContainerCommon))
	}
	return all
}

// Container returns the container of that name, or the zero value.
func Container(pod *corev1.Pod, name string) corev1.Container {
	for _, c := range Containers(pod) {
		if c.Name == name {
			return c
		}
	}
	return corev1.Container{}
}

// configMap returns a ConfigMap's text, with its binary keys if asked. One that is optional and
// missing is empty.
func (s Sources) configMap(name string, optional *bool, binary bool) (map[string][]byte, error) {
	object := s.ConfigMaps[name]
	if object == nil {
		return nil, missing("configmap", name, optional)
	}
	data := map[string][]byte{}
	for key, text := range object.Data {
		data[key] = []byte(text)
	}
	if binary {
		maps.Copy(data, object.BinaryData)
	}
	return data, nil
}

func (s Sources) secret(name string, optional *bool) (map[string][]byte, error) {
	object := s.Secrets[name]
	if object == nil {
		return nil, missing("secret", name, optional)
	}
	return object.Data, nil
}

func missing(kind, name string, optional *bool) error {
	if ptr.Deref(optional, false) {
		return nil
	}
	return fmt.Errorf("%s %q not found", kind, name)
}
