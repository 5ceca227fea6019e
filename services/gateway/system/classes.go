package system

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/ingresses"
)

// storageClass has the name that manifests written for kind, minikube and GKE ask for.
func storageClass() fixture {
	return fixture{kinds.StorageClass, &storagev1.StorageClass{
		ObjectMeta:           metav1.ObjectMeta{Name: "standard"},
		Provisioner:          dockervolume.Driver,
		VolumeBindingMode:    new(storagev1.VolumeBindingWaitForFirstConsumer),
		AllowVolumeExpansion: new(true),
	}}
}

func ingressClass() fixture {
	return fixture{kinds.IngressClass, &networkingv1.IngressClass{
		ObjectMeta: metav1.ObjectMeta{Name: ingresses.Class},
		Spec:       networkingv1.IngressClassSpec{Controller: ingresses.Controller},
	}}
}

// create stores a fixture. A class becomes the default only if there is none: as the newest, it
// would take the place of the one that somebody has chosen.
func create(tx *pipeline.Tx, target pipeline.Target, object kinds.Object) error {
	switch target.Kind {
	case kinds.StorageClass:
		others, err := pipeline.All[*storagev1.StorageClass](tx, kinds.StorageClass, "")
		if err != nil {
			return err
		}
		if object.SetAnnotations(nil); claims.DefaultClass(others) == nil {
			object.SetAnnotations(map[string]string{claims.DefaultClassAnnotation: "true"})
		}
	case kinds.IngressClass:
		others, err := pipeline.All[*networkingv1.IngressClass](tx, kinds.IngressClass, "")
		if err != nil {
			return err
		}
		if object.SetAnnotations(nil); !slices.ContainsFunc(others, ingresses.IsDefault) {
			object.SetAnnotations(map[string]string{networkingv1.AnnotationIsDefaultIngressClass: "true"})
		}
	}
	_, err := tx.Create(target, object)
	return err
}
