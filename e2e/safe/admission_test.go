package safe

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"wherry.dev/wherry/e2e/cluster"
)

const webhookConfiguration = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NAMESPACE}
webhooks:
  - name: signer.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    failurePolicy: %s
    clientConfig: {service: {namespace: $NAMESPACE, name: signer}, caBundle: %s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}}
    matchConditions: [{name: own, expression: "request.name != 'kube-root-ca.crt'"}]
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]`

func TestAWebhookInAPodMutatesAndRefusesUntilItIsDown(t *testing.T) {
	u := newUser(t)
	certificate, key, err := cert.GenerateSelfSignedCertKey("signer."+u.Namespace+".svc", nil, nil)
	u.Check(err)
	configuration := func(failurePolicy string) string {
		return fmt.Sprintf(webhookConfiguration, failurePolicy, base64.StdEncoding.EncodeToString(certificate))
	}
	create := func(name, value string) cluster.Answer {
		return u.Request(http.MethodPost, "/apply?namespace="+u.Namespace, cluster.ConfigMap(name, value))
	}
	u.Deploy(configuration("Fail"), cluster.Pod{
		Name: "signer", Command: "[specimen, admit]",
		Container: fmt.Sprintf("env: [{name: CERT, value: %q}, {name: KEY, value: %q}]\n", certificate, key) +
			"readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1, timeoutSeconds: 30}",
	}.Manifest(), "{apiVersion: v1, kind: Service, metadata: {name: signer}, spec: {selector: {app: signer}, ports: [{port: 443, targetPort: 8443}]}}")
	t.Cleanup(func() {
		u.Check(u.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(context.Background(), u.Namespace, metav1.DeleteOptions{}))
	})

	u.Apply(cluster.ConfigMap("signed", "fine"))
	u.Expect(u.Kubectl("get", "configmap", "signed", "-o", "yaml"), "seen-by: signer")
	u.Expect(create("refused", "forbidden").Body, "signer.example.com", "denied the request: that value is forbidden")

	u.Kubectl("delete", "pod", "signer")
	if answer := create("late", "fine"); answer.Code != http.StatusInternalServerError {
		t.Errorf("with the webhook down, got %d: %s", answer.Code, answer.Body)
	} else {
		u.Expect(answer.Body, "failed calling webhook", "signer.example.com")
	}
	u.Apply(configuration("Ignore"))
	u.Apply(cluster.ConfigMap("late", "forbidden"))
}

func TestADeploymentGrowsAsFarAsItsQuota(t *testing.T) {
	u := newUser(t)
	u.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {pods: 1, count/deployments.apps: 3}}}", cluster.Deployment("web", 2))
	u.AwaitEvents("FailedCreate", "exceeded quota: small")
	u.AwaitReplicas("web", 1)
	u.Expect(u.Kubectl("get", "quota"), "count/deployments.apps: 1/3, pods: 1/1")
	u.Kubectl("delete", "deployment", "web")
	u.Until("the quota is unused", func() error { return cluster.Has(u.Kubectl("get", "quota"), "count/deployments.apps: 0/3, pods: 0/1") })
}
