package long

import (
	"fmt"
	"net/http"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// autoscaler keeps the Deployment "web" between least and 3 replicas, and shrinks it without delay.
func autoscaler(least int, metric string) string {
	return fmt.Sprintf(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: %d
  maxReplicas: 3
  metrics: [%s]
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}`, least, metric)
}

func awaitAutoscaler(u *cluster.User, phrases ...string) {
	u.Until("the autoscaler has caught up", func() error { return cluster.Has(u.Kubectl("describe", "hpa", "web"), phrases...) })
}

func TestAnAutoscalerFollowsRealLoadUpAndDown(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(cluster.Deployment("web", 1) + "\n          resources: {requests: {cpu: 50m}, limits: {cpu: 100m}}")
	u.Apply(autoscaler(1, "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 40}}}"))
	awaitAutoscaler(u, "ScalingActive True ValidMetricFound")

	// The load lasts as long as the command's input is open.
	busy := u.Start("exec", "-i", u.AwaitReplicas("web", 1)[0].Name, "--", "specimen", "burn", "600")
	u.AwaitReplicas("web", 3)
	u.AwaitEvents("SuccessfulRescale: New size: 3; reason: cpu resource utilization (percentage of request) above target")
	busy.Finish()
	u.AwaitReplicas("web", 1)
	u.AwaitEvents("SuccessfulRescale: New size: 1; reason: All metrics below target")
	u.Expect(u.Kubectl("get", "hpa.v1.autoscaling", "web"), "Deployment/web cpu: ", "%/40% 1 3")
}

func TestAnAutoscalerFollowsAnExternalMetricToZeroAndBack(t *testing.T) {
	// It is not parallel: while the adapter starts or stops, other tests' clients would find discovery incomplete.
	u := newUser(t)
	u.Deploy(cluster.Deployment("web", 1))
	u.Apply(autoscaler(0, `{type: External, external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: "10"}}}`))
	awaitAutoscaler(u, "ScalingActive False FailedGetExternalMetric", "no APIService serves external.metrics.k8s.io/v1beta1")

	const registered = "v1beta1.external.metrics.k8s.io"
	u.Run(cluster.Pod{Name: "adapter", Command: "[specimen, adapt]", Container: "readinessProbe: {httpGet: {path: /check/ready, port: 8080}}"})
	set := func(jobs int) {
		path := fmt.Sprintf("/api/v1/namespaces/%s/pods/adapter:8080/proxy/set/jobs/%d", u.Namespace, jobs)
		if answer := u.Request(http.MethodPost, path, ""); answer.Code != http.StatusOK {
			t.Fatalf("setting the metric: %+v", answer)
		}
	}
	set(25)
	t.Cleanup(func() { u.Kubectl("delete", "apiservice", registered, "--ignore-not-found") })
	u.Apply("{apiVersion: v1, kind: Service, metadata: {name: adapter}, spec: {selector: {app: adapter}, ports: [{port: 443, targetPort: 8443}]}}",
		`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: `+registered+`}, spec: {group: external.metrics.k8s.io, version: v1beta1,
  groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: $NAMESPACE, name: adapter}}}`)
	u.AwaitReplicas("web", 3)
	set(0)
	u.AwaitReplicas("web", 0)
	awaitAutoscaler(u, "ScaledToZero True")
	set(15)
	u.AwaitReplicas("web", 2)
	u.AwaitEvents("SuccessfulRescale: New size: 2; reason: external metric jobs above target")
}
