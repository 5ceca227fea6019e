package tests

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/internal/pki"
)

func TestNoQuotaCountsAServicesMirror(t *testing.T) {
	g, ctx := start(t)
	const system = "/api/v1/namespaces/kube-system"
	g.Post(system+"/resourcequotas", quotaYAML("one", "hard: {pods: 1, count/pods: 1, cpu: 1}")).Want(201)
	mirrorOf := func(name string) *corev1.Pod {
		pod := podOn("one", name)
		pod.Namespace, pod.Annotations = metav1.NamespaceSystem, map[string]string{corev1.MirrorPodAnnotationKey: "a", mirror.SourceAnnotation: mirror.FromService}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: "one", UID: "a"}}
		return pod
	}
	agent := g.Dial(pki.Agent("one"))
	for _, name := range []string{"kubelet-one", "kube-proxy-one"} {
		_, err := agent.Do(ctx, client.Create(mirrorOf(name)))
		must(t, err)
	}
	const small = "resources: {requests: {cpu: 1m}}"
	g.Post(system+"/pods", podWith("first", small, "")).Want(201)
	g.Post(system+"/pods", podWith("second", small, "")).Want(403, "used: count/pods=1,pods=1")

	if _, err := g.Clients().CoreV1().Pods(metav1.NamespaceSystem).Create(ctx, mirrorOf("forged"), metav1.CreateOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a user must not make a pod that no quota counts, but got %v", err)
	}
}
