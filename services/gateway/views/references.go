package views

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/dockervolume"
)

// referrer gathers the keys that one pod refers to.
type referrer struct {
	namespace, account string
	keys               []string
}

// references returns the keys of the ConfigMaps, Secrets, claims and account that a node needs to run a pod.
func references(pod *corev1.Pod) []string {
	r := referrer{namespace: pod.Namespace, account: pod.Spec.ServiceAccountName}
	for _, secret := range pod.Spec.ImagePullSecrets {
		r.add(kinds.Secret, secret.Name)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		r.environment(container.Env, container.EnvFrom)
	}
	for _, container := range pod.Spec.EphemeralContainers {
		r.environment(container.Env, container.EnvFrom)
	}
	for _, volume := range pod.Spec.Volumes {
		r.volume(volume.VolumeSource)
	}
	for _, claim := range claims.Of(pod) {
		r.add(kinds.PersistentVolumeClaim, claim.Name)
	}
	return r.keys
}

// volumeOf returns the key of a stored claim's volume. Anybody can write a volume's name in a claim,
// so it counts only once the controller has bound the two.
func volumeOf(stored *replica.Object) ([]string, error) {
	object, err := stored.Decode(kinds.PersistentVolumeClaim)
	if claim, ok := object.(*corev1.PersistentVolumeClaim); ok && claim.Status.Phase == corev1.ClaimBound {
		return []string{replica.Key(kinds.PersistentVolume.Resource(), "", claim.Spec.VolumeName)}, nil
	}
	return nil, err
}

// errandFor returns a stored volume's own key if a node has to create or remove it.
func errandFor(node string, stored *replica.Object) ([]string, error) {
	object, err := stored.Decode(kinds.PersistentVolume)
	if volume, ok := object.(*corev1.PersistentVolume); ok && dockervolume.ErrandOf(volume).Node == node {
		return []string{stored.Key}, nil
	}
	return nil, err
}

func (r *referrer) add(kind *kinds.Kind, name string) {
	r.keys = append(r.keys, replica.Key(kind.Resource(), r.namespace, name))
}

func (r *referrer) environment(variables []corev1.EnvVar, sources []corev1.EnvFromSource) {
	for _, variable := range variables {
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.ConfigMapKeyRef != nil:
			r.add(kinds.ConfigMap, from.ConfigMapKeyRef.Name)
		case from.SecretKeyRef != nil:
			r.add(kinds.Secret, from.SecretKeyRef.Name)
		}
	}
	for _, source := range sources {
		if source.ConfigMapRef != nil {
			r.add(kinds.ConfigMap, source.ConfigMapRef.Name)
		} else if source.SecretRef != nil {
			r.add(kinds.Secret, source.SecretRef.Name)
		}
	}
}

func (r *referrer) volume(volume corev1.VolumeSource) {
	switch {
	case volume.ConfigMap != nil:
		r.add(kinds.ConfigMap, volume.ConfigMap.Name)
	case volume.Secret != nil:
		r.add(kinds.Secret, volume.Secret.SecretName)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			switch {
			case source.ConfigMap != nil:
				r.add(kinds.ConfigMap, source.ConfigMap.Name)
			case source.Secret != nil:
				r.add(kinds.Secret, source.Secret.Name)
			case source.PodCertificate != nil:
				r.add(kinds.ServiceAccount, r.account)
			}
		}
	}
}
