package statefulset

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

// claimTemplates leaves out one whose name an earlier one has, which validation lets through.
func (r *roster) claimTemplates() (templates []*corev1.PersistentVolumeClaim) {
	for i, template := range r.set.Spec.VolumeClaimTemplates {
		if !slices.ContainsFunc(templates, func(earlier *corev1.PersistentVolumeClaim) bool { return earlier.Name == template.Name }) {
			templates = append(templates, &r.set.Spec.VolumeClaimTemplates[i])
		}
	}
	return templates
}

func (r *roster) claimName(template *corev1.PersistentVolumeClaim, ordinal int) string {
	return template.Name + "-" + r.podName(ordinal)
}

// provide returns the writes that make the claims of a new pod, or why the pod has to wait.
func (r *roster) provide(ordinal int) (writes []client.Write, obstacle string) {
	for _, template := range r.claimTemplates() {
		name := r.claimName(template, ordinal)
		if claim, ok := cache.PersistentVolumeClaims.Get(r.state, r.set.Namespace, name); ok {
			if claim.DeletionTimestamp != nil || r.doomed(claim, ordinal) {
				return nil, fmt.Sprintf("pvc %s is being deleted", name)
			}
			continue
		}
		claim := &corev1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: r.set.Namespace, Name: name, Labels: labels.Merge(template.Labels, r.set.Spec.Selector.MatchLabels),
			Annotations: template.Annotations, Finalizers: template.Finalizers, OwnerReferences: r.keepers(ordinal),
		}}
		writes = append(writes, client.Create(claim),
			source.Normal(r.set, "SuccessfulCreate", "Create Claim %s Pod %s in StatefulSet %s success", name, r.podName(ordinal), r.set.Name))
	}
	return writes, ""
}

// doomed reports whether the garbage collector is about to delete the claim of an ordinal that has
// no pod: its only owner is a pod that has gone, or an earlier set of this name.
func (r *roster) doomed(claim *corev1.PersistentVolumeClaim, ordinal int) bool {
	owners := claim.OwnerReferences
	return len(owners) == 1 && r.retains(owners[0], ordinal) && owners[0].UID != r.set.UID
}

// retains reports whether an ownerReference is of the sort that the retention policy makes.
func (r *roster) retains(owner metav1.OwnerReference, ordinal int) bool {
	return owner.Kind == "Pod" && owner.Name == r.podName(ordinal) ||
		owner.Kind == "StatefulSet" && owner.APIVersion == appsv1.SchemeGroupVersion.String() && owner.Name == r.set.Name
}

// keepers returns the owner with which the claims of an ordinal are to be collected, if any.
func (r *roster) keepers(ordinal int) []metav1.OwnerReference {
	const deleted = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	switch policy := ptr.Deref(r.set.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{}); {
	case policy.WhenScaled == deleted && !r.wants(ordinal):
		return []metav1.OwnerReference{ownership.Reference(r.members[ordinal])}
	case policy.WhenDeleted == deleted:
		return []metav1.OwnerReference{ownership.Reference(r.set)}
	}
	return nil
}

// claimWrites returns what gives the claims of a pod the owners that the retention policy asks
// for. A claim that something else controls gets none.
func (r *roster) claimWrites(ordinal int) (writes []client.Write) {
	for _, template := range r.claimTemplates() {
		claim, ok := cache.PersistentVolumeClaims.Get(r.state, r.set.Namespace, r.claimName(template, ordinal))
		if !ok {
			continue
		}
		owners := slices.DeleteFunc(slices.Clone(claim.OwnerReferences), func(o metav1.OwnerReference) bool { return r.retains(o, ordinal) })
		if !slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return ptr.Deref(o.Controller, false) }) {
			owners = append(owners, r.keepers(ordinal)...)
		}
		if !equality.Semantic.DeepEqual(owners, claim.OwnerReferences) {
			writes = append(writes, ownership.SetOwners(cache.RefOf(claim), claim, owners))
		}
	}
	return writes
}

func (r *roster) retainClaims() {
	for _, ordinal := range r.descending() {
		if writes := r.claimWrites(ordinal); len(writes) > 0 && !r.full() {
			r.Plan.Do(writes...)
		}
	}
}
