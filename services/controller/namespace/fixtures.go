package namespace

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// DefaultAccount keeps the ServiceAccount of pods that name none.
var DefaultAccount = fixture("default-serviceaccount", cache.ServiceAccounts.Resource, "default", func(s *cache.State, key cache.Ref) []client.Write {
	if s.Get(key) != nil {
		return nil
	}
	return []client.Write{client.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}})}
})

// RootCA keeps the ConfigMap from which pods learn to trust the gateway.
func RootCA(certificate string) reconcile.Controller {
	data := map[string]string{"ca.crt": certificate}
	return fixture("root-ca", cache.ConfigMaps.Resource, "kube-root-ca.crt", func(s *cache.State, key cache.Ref) []client.Write {
		stored, ok := cache.ConfigMaps.Get(s, key.Namespace, key.Name)
		if !ok {
			return []client.Write{client.Create(&corev1.ConfigMap{Data: data, ObjectMeta: metav1.ObjectMeta{
				Namespace: key.Namespace, Name: key.Name,
				Annotations: map[string]string{"kubernetes.io/description": "The certificate with which pods verify the API at kubernetes.default.svc."},
			}})}
		}
		if maps.Equal(stored.Data, data) {
			return nil
		}
		next := stored.DeepCopy()
		next.Data = data
		return []client.Write{client.Update(next)}
	})
}

// fixture returns a controller that calls ensure for one object in each living namespace.
func fixture(controller, resource, name string, ensure func(*cache.State, cache.Ref) []client.Write) reconcile.Controller {
	return reconcile.Controller{
		Name: controller,
		Keys: func(_ *cache.State, c cache.Change) []cache.Ref {
			switch {
			case c.Resource == cache.Namespaces.Resource:
				return []cache.Ref{{Resource: resource, Namespace: c.Name, Name: name}}
			case c.Resource == resource && c.Name == name:
				return []cache.Ref{c.Ref}
			}
			return nil
		},
		Plan: func(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
			if namespace, ok := cache.Namespaces.Get(s, "", key.Namespace); ok && namespace.DeletionTimestamp == nil {
				plan.Do(ensure(s, key)...)
			}
			return plan
		},
	}
}
