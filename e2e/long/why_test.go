package long

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"wherry.dev/wherry/e2e/cluster"
)

func webOn(node string) string { return cluster.Deployment("web", 2) + "\n      " + cluster.On(node) }

func TestWhyFindsATaintAndACordon(t *testing.T) {
	u := newUser(t)
	u.Kubectl("taint", "node", "node-2", "dedicated=db:NoSchedule")
	defer u.Try("taint", "node", "node-2", "dedicated-")
	u.Apply(webOn("node-2"))
	u.Cure(cluster.Breakage{Layer: "scheduling", Reason: "UntoleratedTaint", Says: []string{"node-2", "dedicated=db:NoSchedule"}})

	u.Kubectl("cordon", "node-2")
	defer u.Try("uncordon", "node-2")
	u.Kubectl("scale", "deploy/web", "--replicas=3")
	u.Cure(cluster.Breakage{Layer: "scheduling", Reason: "NodeCordoned", Says: []string{"node-2"}})
}

func TestWhyFindsALostNode(t *testing.T) {
	u := newUser(t)
	u.Deploy(webOn("node-2"), cluster.Service("web"))
	docker(t, "compose", "stop", "node-2-agent")
	defer docker(t, "compose", "start", "node-2-agent")
	if d := u.Why("deploy/web"); d.Code == 0 {
		t.Errorf("with the agent gone, why says %+v", d)
	}
	lost := u.Cure(cluster.Breakage{Layer: "runtime", Reason: "NodeLost", Says: []string{"node-2 has stopped reporting"}})
	if lost.Object != "node/node-2" || len(lost.Affected) != 2 {
		t.Errorf("want the node and its two pods, got %+v", lost)
	}
}

func TestWhyFindsAStoppedProxy(t *testing.T) {
	u := newUser(t)
	docker(t, "compose", "stop", "node-2-proxy")
	defer docker(t, "compose", "start", "node-2-proxy")
	u.Apply(webOn("node-1"), cluster.Service("web"))
	u.Cure(cluster.Breakage{Layer: "networking", Reason: "ProxyBehind"})
}

func TestWhyFindsAnImageThatNeedsALogin(t *testing.T) {
	u := newParallelUser(t)
	registry := u.NewRegistry(true)
	image, _ := registry.Publish("private")
	u.Apply(strings.Replace(cluster.Unprobed("web", "command: "+cluster.Pause), "$IMAGE", image, 1))
	defer u.Try("delete", "deploy/web") // Or it would pull the image again after that has been removed.
	u.Cure(cluster.Breakage{Layer: "runtime", Reason: "ImageNotAuthorized", Says: []string{image, "no imagePullSecrets"},
		Fill: []string{"USER", cluster.RegistryUser, "PASSWORD", cluster.RegistryPassword}})
}

func TestWhyFindsALivenessProbeThatKills(t *testing.T) {
	u := newParallelUser(t)
	u.Apply(cluster.Deployment("web", 1) + "\n          livenessProbe: {tcpSocket: {port: 8088}, initialDelaySeconds: 3, periodSeconds: 1}")
	u.Cure(cluster.Breakage{Layer: "runtime", Reason: "LivenessProbeFailed", Says: []string{"connection refused", "listens on 5353 and 8080"}})
}

func TestWhyFindsAStatefulSetThatItsOldPodHoldsUp(t *testing.T) {
	u := newParallelUser(t)
	set := cluster.Workload("StatefulSet", "db", "replicas: 1")
	u.Apply(strings.Replace(set, "[specimen]", "[spceimen]", 1))
	u.AwaitEvents("spceimen")
	u.Apply(set)
	u.Cure(cluster.Breakage{Subject: "sts/db", Layer: "configuration", Reason: "RolloutBlocked", Says: []string{"earlier template"}})
}

func TestWhyFindsAWebhookThatRefusesPods(t *testing.T) {
	u := newParallelUser(t)
	certificate, key, err := cert.GenerateSelfSignedCertKey("judge."+u.Namespace+".svc", nil, nil)
	u.Check(err)
	judge := cluster.Pod{Name: "judge", Command: "[specimen, admit]", Container: fmt.Sprintf(
		"env: [{name: CERT, value: %q}, {name: KEY, value: %q}]\nreadinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1, timeoutSeconds: 30}", certificate, key)}
	defer u.Try("delete", "validatingwebhookconfiguration", u.Namespace)
	u.Deploy(judge.Manifest(), "{apiVersion: v1, kind: Service, metadata: {name: judge}, spec: {selector: {app: judge}, ports: [{port: 443, targetPort: 8443}]}}",
		fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NAMESPACE}, webhooks: [{
  name: judge.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: $NAMESPACE, name: judge}, caBundle: %s},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}}, objectSelector: {matchLabels: {app: web}},
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}]}`, base64.StdEncoding.EncodeToString(certificate)))

	u.Apply(strings.Replace(cluster.Deployment("web", 1), "{labels: {app: web}}", "{labels: {app: web, key: forbidden}}", 1))
	u.Cure(cluster.Breakage{Layer: "configuration", Reason: "WebhookDenied", Says: []string{"judge.example.com", "that value is forbidden"},
		Mend: func() { u.Apply(cluster.Deployment("web", 0)) }})
	u.Kubectl("delete", "pod/judge", "service/judge")
	u.Apply(cluster.Deployment("web", 1))
	u.Cure(cluster.Breakage{Layer: "configuration", Reason: "WebhookFailed", Says: []string{"judge.example.com"},
		Mend: func() { u.Kubectl("delete", "validatingwebhookconfiguration", u.Namespace) }})
}
