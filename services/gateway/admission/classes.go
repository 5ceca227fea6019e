package admission

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/ingresses"
)

// defaultClass returns the name of the newest class that has an annotation, or nil. The built-in one comes last.
func defaultClass(r request, kind *kinds.Kind, annotation string) (*string, error) {
	classes, err := pipeline.All[kinds.Object](r.tx, kind, "")
	classes = slices.DeleteFunc(classes, func(class kinds.Object) bool { return class.GetAnnotations()[annotation] != "true" })
	if len(classes) > 1 {
		classes = slices.DeleteFunc(classes, func(class kinds.Object) bool { return class.GetName() == ingresses.Class })
	}
	if len(classes) == 0 {
		return nil, err
	}
	return new(slices.MinFunc(classes, func(a, b kinds.Object) int {
		return cmp.Or(b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	}).GetName()), nil
}

func giveStorageClass(r request, claim *corev1.PersistentVolumeClaim) error {
	if !claims.WantsDefaultClass(claim) {
		return nil
	}
	classes, err := pipeline.All[*storagev1.StorageClass](r.tx, kinds.StorageClass, "")
	if class := claims.DefaultClass(classes); class != nil {
		claim.Spec.StorageClassName = new(class.Name)
	}
	return err
}

func giveIngressClass(r request, ingress *networkingv1.Ingress) (err error) {
	if _, annotated := ingress.Annotations["kubernetes.io/ingress.class"]; !annotated && ingress.Spec.IngressClassName == nil {
		ingress.Spec.IngressClassName, err = defaultClass(r, kinds.IngressClass, networkingv1.AnnotationIsDefaultIngressClass)
	}
	return err
}

func allowExpansion(r request, claim *corev1.PersistentVolumeClaim) error {
	old, isUpdate := r.Old.(*corev1.PersistentVolumeClaim)
	if !isUpdate || claim.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) <= 0 {
		return nil
	}
	name := cmp.Or(old.Annotations[corev1.BetaStorageClassAnnotation], ptr.Deref(old.Spec.StorageClassName, ""))
	class, err := pipeline.Find[*storagev1.StorageClass](r.tx, kinds.StorageClass, "", name)
	if err == nil && (class == nil || !ptr.Deref(class.AllowVolumeExpansion, false)) {
		return r.forbid("a claim can grow only if its StorageClass has allowVolumeExpansion")
	}
	return err
}

func protectClaim(_ request, claim *corev1.PersistentVolumeClaim) error {
	return protect(claim, "kubernetes.io/pvc-protection")
}

func protectVolume(_ request, volume *corev1.PersistentVolume) error {
	return protect(volume, "kubernetes.io/pv-protection")
}

func protectAttributesClass(_ request, class *storagev1.VolumeAttributesClass) error {
	return protect(class, "kubernetes.io/vac-protection")
}

// protect adds the finalizer that the controller removes once nothing uses the object.
func protect(object kinds.Object, finalizer string) error {
	if !slices.Contains(object.GetFinalizers(), finalizer) {
		object.SetFinalizers(append(object.GetFinalizers(), finalizer))
	}
	return nil
}
