package deployment

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/ownership"
)

const (
	hashKey     = appsv1.DefaultDeploymentUniqueLabelKey
	revisionKey = "deployment.kubernetes.io/revision"
	// historyKey lists the revisions that a set had before it was rolled back to.
	historyKey    = "deployment.kubernetes.io/revision-history"
	historyLength = 100
)

// ownAnnotations are not copied from a Deployment to its sets. The others are, because
// `kubectl rollout history` and `undo` read them there.
var ownAnnotations = []string{
	corev1.LastAppliedConfigAnnotation, appsv1.DeprecatedRollbackTo, revisionKey, historyKey, desiredReplicasKey, maxReplicasKey,
}

func revisionOf(set *appsv1.ReplicaSet) int64 {
	revision, _ := strconv.ParseInt(set.Annotations[revisionKey], 10, 64) // 0 for one just adopted.
	return revision
}

func sameTemplate(a, b corev1.PodTemplateSpec) bool {
	a.Labels, b.Labels = maps.Clone(a.Labels), maps.Clone(b.Labels)
	delete(a.Labels, hashKey)
	delete(b.Labels, hashKey)
	return equality.Semantic.DeepEqual(a, b)
}

// templateHash only names a set. Sets are found by their templates, so a release of the API
// types that encodes differently starts no rollout.
func templateHash(d *appsv1.Deployment) string {
	encoded, _ := d.Spec.Template.Marshal() // It has been decoded from this form.
	hash := fnv.New32a()
	_, _ = hash.Write(fmt.Append(encoded, ptr.Deref(d.Status.CollisionCount, 0)))
	return rand.SafeEncodeString(strconv.FormatUint(uint64(hash.Sum32()), 10))
}

// ensureCurrent adds an empty set for the Deployment's template, if there is none.
func (r *rollout) ensureCurrent() {
	if r.current != nil {
		return
	}
	d, hash := r.deployment, templateHash(r.deployment)
	template, selector := d.Spec.Template.DeepCopy(), d.Spec.Selector.DeepCopy()
	metav1.SetMetaDataLabel(&template.ObjectMeta, hashKey, hash)
	metav1.AddLabelToSelector(selector, hashKey, hash)
	prefix := strings.TrimRight(d.Name[:min(len(d.Name), validation.DNS1123SubdomainMaxLength-len(hash)-1)], ".")
	r.current = &set{ReplicaSet: &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: prefix + "-" + hash, Labels: maps.Clone(template.Labels),
			OwnerReferences: []metav1.OwnerReference{ownership.Reference(d)},
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: new(int32), Selector: selector, Template: *template},
	}}
	r.resize(r.current, 0)
}

// promote gives the current set the highest revision, and what it inherits from the Deployment.
func (r *rollout) promote() {
	current := &r.current.ObjectMeta
	r.current.Spec.MinReadySeconds = r.deployment.Spec.MinReadySeconds
	for key, value := range r.deployment.Annotations {
		if !slices.Contains(ownAnnotations, key) {
			metav1.SetMetaDataAnnotation(current, key, value)
		}
	}
	var highest int64
	if len(r.old) > 0 {
		highest = revisionOf(r.old[len(r.old)-1].ReplicaSet)
	}
	if revisionOf(r.current.ReplicaSet) > highest {
		return
	}
	if earlier, ok := current.Annotations[revisionKey]; ok {
		history := append(strings.FieldsFunc(current.Annotations[historyKey], func(c rune) bool { return c == ',' }), earlier)
		current.Annotations[historyKey] = strings.Join(history[max(0, len(history)-historyLength):], ",")
	}
	metav1.SetMetaDataAnnotation(current, revisionKey, strconv.FormatInt(highest+1, 10))
}

// forgotten returns the empty sets that are beyond revisionHistoryLimit.
func (r *rollout) forgotten() []*set {
	history := slices.DeleteFunc(slices.Clone(r.old), func(s *set) bool { return s.DeletionTimestamp != nil })
	excess := max(0, len(history)-int(*r.deployment.Spec.RevisionHistoryLimit))
	// Recreate relies on an old set to tell when its last pod has stopped.
	return slices.DeleteFunc(history[:excess], func(s *set) bool {
		return s.lingers() || ptr.Deref(s.Status.TerminatingReplicas, 0) > 0
	})
}
