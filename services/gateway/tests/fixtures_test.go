package tests

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

// patience only ends a test that would otherwise hang.
const patience = 5 * time.Minute

const (
	configMaps  = "/api/v1/namespaces/default/configmaps"
	pods        = "/api/v1/namespaces/default/pods"
	services    = "/api/v1/namespaces/default/services"
	deployments = "/apis/apps/v1/namespaces/default/deployments"

	asJSON      = "Accept: application/json"
	mergePatch  = "Content-Type: application/merge-patch+json"
	applyPatch  = "Content-Type: application/apply-patch+yaml"
	jsonBody    = "Content-Type: application/json"
	strategic   = "Content-Type: application/strategic-merge-patch+json"
	lastApplied = corev1.LastAppliedConfigAnnotation
)

const web = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web:1
`

var must = testbed.Must

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError)
	os.Exit(m.Run())
}

func start(t *testing.T) (*testbed.Gateway, context.Context) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return testbed.Start(t), ctx
}

func configMapYAML(name, rest string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n%s\n", name, rest)
}

func configMap(name string, labels map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: labels}}
}

func podOn(node, name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "app"}}},
	}
}

// follow keeps a cache current until the test ends, and returns once it has its snapshot.
func follow(ctx context.Context, t *testing.T, gateway *client.Client, view string, into *cache.Cache) {
	var following sync.WaitGroup
	following.Go(func() { gateway.Follow(ctx, view, into) })
	t.Cleanup(following.Wait)
	must(t, into.Reach(ctx, 1))
}
