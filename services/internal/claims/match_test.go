package claims

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func size(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(amount)}
}

func TestWhichVolumeAClaimGets(t *testing.T) {
	once := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data", UID: "now"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: once, Resources: corev1.VolumeResourceRequirements{Requests: size("2Gi")},
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"disk": "fast"}},
		},
	}
	volume := func(name, capacity string) *corev1.PersistentVolume {
		return &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"disk": "fast"}},
			Spec:       corev1.PersistentVolumeSpec{AccessModes: once, Capacity: size(capacity)},
			Status:     corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
		}
	}
	type pv = *corev1.PersistentVolume
	promise := func(v pv) { v.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "default", Name: "data"} }
	move := func(v pv) {
		v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "far", Operator: corev1.NodeSelectorOpExists}},
		}}}}
	}
	for name, c := range map[string]struct {
		edit func(pv)
		want string
	}{
		"the smaller":                 {func(pv) {}, "edited"},
		"not the larger":              {func(v pv) { v.Spec.Capacity = size("9Gi") }, "plain"},
		"not one too small":           {func(v pv) { v.Spec.Capacity = size("1Gi") }, "plain"},
		"not of another class":        {func(v pv) { v.Spec.StorageClassName = "other" }, "plain"},
		"nor of one by annotation":    {func(v pv) { v.Annotations = map[string]string{corev1.BetaStorageClassAnnotation: "other"} }, "plain"},
		"not with other attributes":   {func(v pv) { v.Spec.VolumeAttributesClassName = new("gold") }, "plain"},
		"not a device":                {func(v pv) { v.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) }, "plain"},
		"not without the access mode": {func(v pv) { v.Spec.AccessModes = nil }, "plain"},
		"not outside the selector":    {func(v pv) { v.Labels = nil }, "plain"},
		"not a released one":          {func(v pv) { v.Status.Phase = corev1.VolumeReleased }, "plain"},
		"not one that is going":       {func(v pv) { v.DeletionTimestamp = new(metav1.Now()) }, "plain"},
		"not one on another node":     {move, "plain"},
		"not an earlier namesake's":   {func(v pv) { promise(v); v.Spec.ClaimRef.UID = "earlier" }, "plain"},
		"the promised one, even so":   {func(v pv) { promise(v); v.Labels, v.Spec.Capacity, v.Spec.StorageClassName = nil, size("9Gi"), "other" }, "edited"},
		"none, if that is elsewhere":  {func(v pv) { promise(v); move(v) }, ""},
	} {
		edited := volume("edited", "3Gi")
		c.edit(edited)
		chosen, err := Choose(claim, []pv{volume("plain", "5Gi"), edited}, &corev1.Node{})
		if err != nil || (chosen == nil) != (c.want == "") || chosen != nil && chosen.Name != c.want {
			t.Errorf("%s: got %v (%v), want %q", name, chosen, err, c.want)
		}
	}
}
