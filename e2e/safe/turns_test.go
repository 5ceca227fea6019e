package safe

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestCurlAndKubectlTakeTurnsOnOneObject(t *testing.T) {
	t.Parallel()
	// Each version of the file has a label and a variable that the next lacks. Its pods fit no node.
	file := func(version int) string {
		return strings.Replace(cluster.Deployment("web", 0), "{name: web}", fmt.Sprintf("{name: web, labels: {v%d: x}}", version), 1) +
			fmt.Sprintf("\n          env: [{name: V%d, value: x}]\n      %s", version, cluster.On("none"))
	}
	between := map[int]string{2: "scale --replicas=1", 3: "scale --replicas=1", 4: "rollout undo", 5: "rollout undo"}
	for _, order := range []string{"curl kubectl", "kubectl curl"} {
		t.Run(order, func(t *testing.T) {
			u := newUser(t)
			for version := range 7 {
				tool, want := strings.Fields(order)[version%2], fmt.Sprintf("0 map[v%d:x] V%[1]d", version)
				if between[version] != "" {
					u.Kubectl(append(strings.Fields(between[version]), "deployment/web")...)
				}
				if tool == "curl" {
					u.Apply(file(version))
				} else if result := kubectlApply(t, u, file(version)); result.Code != 0 || result.Stderr != "" {
					t.Fatalf("kubectl applying version %d: %+v", version, result)
				} else if between[version] == "rollout undo" {
					// Each undo leads back to version 2, and kubectl removes only what the last file had, here as on Kubernetes.
					want += " V2"
				}
				var web *appsv1.Deployment
				u.Until("the controller has numbered this version, for an undo to find", func() (err error) {
					web, err = u.AppsV1().Deployments(u.Namespace).Get(t.Context(), "web", metav1.GetOptions{})
					u.Check(err)
					return cluster.Unless(web.Status.ObservedGeneration == web.Generation, "its status is %s", &web.Status)
				})
				got := fmt.Sprint(*web.Spec.Replicas, " ", web.Labels)
				for _, variable := range web.Spec.Template.Spec.Containers[0].Env {
					got += " " + variable.Name
				}
				if got != want {
					t.Errorf("after %q and %s's version %d the object has %s, want %s", between[version], tool, version, got, want)
				}
				u.Expect(web.Annotations[corev1.LastAppliedConfigAnnotation], fmt.Sprintf(`"env":[{"name":"V%d","value":"x"}]`, version))
			}
		})
	}
}
