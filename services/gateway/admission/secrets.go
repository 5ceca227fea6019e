package admission

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

const enforceMountable = "kubernetes.io/enforce-mountable-secrets"

// keepMirrorPodApart keeps a node from reading credentials by making a pod that refers to them.
func keepMirrorPodApart(r request, pod *corev1.Pod) error {
	switch _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; {
	case !mirror:
	case pod.Spec.ServiceAccountName != "":
		return r.forbid("a mirror pod may not reference service accounts")
	case len(secretsOf(&pod.Spec)) > 0, slices.ContainsFunc(pod.Spec.ImagePullSecrets, func(s corev1.LocalObjectReference) bool { return s.Name != "" }):
		return r.forbid("a mirror pod may not reference secrets")
	}
	return nil
}

// limitSecrets holds a pod to the Secrets that its ServiceAccount lists, if the account asks for that.
func limitSecrets(r request) error {
	pod, isPod := r.Object.(*corev1.Pod)
	if !isPod || r.Old != nil && r.Subresource != "ephemeralcontainers" {
		return nil
	}
	account, err := pipeline.Peek[*corev1.ServiceAccount](r.tx, kinds.ServiceAccount, r.Namespace, pod.Spec.ServiceAccountName)
	if account == nil {
		return err
	}
	if enforced, _ := strconv.ParseBool(account.Annotations[enforceMountable]); !enforced {
		return nil
	}
	const refusal = "the Secret %q is not allowed because service account %s has %s and does not list it in %s"
	for _, name := range secretsOf(&pod.Spec) {
		if !slices.ContainsFunc(account.Secrets, func(listed corev1.ObjectReference) bool { return listed.Name == name }) {
			return r.forbid(refusal, name, account.Name, enforceMountable, "secrets")
		}
	}
	for _, secret := range pod.Spec.ImagePullSecrets {
		if !slices.Contains(account.ImagePullSecrets, secret) {
			return r.forbid(refusal, secret.Name, account.Name, enforceMountable, "imagePullSecrets")
		}
	}
	return nil
}

// secretsOf names the Secrets that a pod has as whole volumes or in its environment.
func secretsOf(spec *corev1.PodSpec) (names []string) {
	for _, volume := range spec.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
	}
	containers := slices.Concat(spec.InitContainers, spec.Containers)
	for _, c := range spec.EphemeralContainers {
		containers = append(containers, corev1.Container(c.EphemeralContainerCommon))
	}
	for _, c := range containers {
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				names = append(names, from.SecretKeyRef.Name)
			}
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				names = append(names, from.SecretRef.Name)
			}
		}
	}
	return names
}
