package tests

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/pki"
)

func securedNamespace(name, label string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/%s}}}", name, label)
}

func wantWarned(t *testing.T, answer testbed.Answer, texts ...string) {
	t.Helper()
	warnings := strings.ReplaceAll(strings.Join(answer.Header.Values("Warning"), "\n"), `\"`, `"`)
	for _, text := range texts {
		if !strings.Contains(warnings, text) {
			t.Errorf("the warnings lack %q:\n%s", text, warnings)
		}
	}
}

// grantTo gives a user one rule in the whole cluster, and returns the header that acts as them.
func grantTo(g *testbed.Gateway, user, name, rule string) string {
	g.Post("/apply", fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[2]s}, rules: [{%[3]s}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[2]s}, roleRef: {kind: ClusterRole, name: %[2]s}, subjects: [{kind: User, name: %[1]s}]}`,
		user, name, rule)).Want(200)
	return "Impersonate-User: " + user
}

func TestALimitRangeGivesDefaultsAndBounds(t *testing.T) {
	g, _ := start(t)
	g.Post("/api/v1/namespaces/default/limitranges", `{metadata: {name: l}, spec: {limits: [
		{type: Container, min: {cpu: 100m}, max: {cpu: 2}, default: {cpu: 600m}, defaultRequest: {cpu: 200m}, maxLimitRequestRatio: {cpu: 3}},
		{type: Pod, max: {cpu: 1500m}}, {type: PersistentVolumeClaim, min: {storage: 1Gi}, max: {storage: 2Gi}}]}}`).Want(201)
	g.Post(pods, podWith("plain", "", "")).Want(201, `"limits":{"cpu":"600m"},"requests":{"cpu":"200m"}`, `"qosClass":"Burstable"`,
		"LimitRanger plugin set: cpu request for container c; cpu limit for container c")
	for resources, refusal := range map[string]string{
		"limits: {cpu: 50m}":                      "minimum cpu usage per Container is 100m, but request is 50m",
		"limits: {cpu: 3}":                        "maximum cpu usage per Container is 2, but limit is 3",
		"limits: {cpu: 2}":                        "maximum cpu usage per Pod is 1500m, but limit is 2",
		"limits: {cpu: 1}, requests: {cpu: 250m}": "cpu max limit to request ratio per Container is 3, but provided ratio is 4.000000",
	} {
		g.Post(pods, podWith("odd", "resources: {"+resources+"}", "")).Want(403, refusal)
	}
	g.Do("PATCH", pods+"/plain/resize", `{"spec":{"containers":[{"name":"c","resources":{"limits":{"cpu":"3"}}}]}}`, strategic).Want(403, "maximum cpu")
	g.Post(volumeClaims, claimOf("a", "tin", "3Gi")).Want(403, "maximum storage usage per PersistentVolumeClaim is 2Gi, but request is 3Gi")
	g.Post(volumeClaims, claimOf("a", "tin", "2Gi")).Want(201)
	g.Post("/api/v1/namespaces/kube-public/pods", podWith("elsewhere", "", "")).Want(201, `"qosClass":"BestEffort"`)
}

func TestPodSecurity(t *testing.T) {
	g, _ := start(t)
	const privileged = "securityContext: {privileged: true}"
	g.Post(pods, podWith("one", privileged, "")).Want(201)
	g.Post(pods, podWith("two", privileged, "")).Want(201)
	g.Post("/apply", securedNamespace("default", "enforce: strict")).Want(422, "metadata.labels[pod-security.kubernetes.io/enforce]")
	wantWarned(t, g.Post("/apply", securedNamespace("default", "enforce: baseline, pod-security.kubernetes.io/warn: restricted")).Want(200),
		`existing pods in namespace "default" violate the new PodSecurity enforce level "baseline:latest"`, "one (and 1 other pod): privileged")

	g.Post(pods, podWith("three", privileged, "")).Want(403, `violates PodSecurity "baseline:latest": privileged`)
	wantWarned(t, g.Post(pods, podWith("three", "", "")).Want(201), `would violate PodSecurity "restricted:latest"`, "runAsNonRoot")
	wantWarned(t, g.Post(deployments, web).Want(201), `would violate PodSecurity "restricted:latest"`)
	g.Do("PATCH", pods+"/one", `{"metadata":{"labels":{"a":"b"}}}`, mergePatch).Want(200)
	g.Do("PATCH", pods+"/one", `{"spec":{"containers":[{"name":"c","image":"other"}]}}`, strategic).Want(403, "violates PodSecurity")
	g.Do("PATCH", pods+"/three/ephemeralcontainers", `{"spec":{"ephemeralContainers":[{"name":"e","image":"i","securityContext":{"privileged":true}}]}}`, strategic).
		Want(403, "violates PodSecurity")
}

func TestOnlyThoseWithARightToASignerActForIt(t *testing.T) {
	g, _ := start(t)
	const requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	request := func(signer, group string) string {
		_, key, err := ed25519.GenerateKey(nil)
		must(t, err)
		der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "ann", Organization: []string{group}}}, key)
		must(t, err)
		encoded := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
		return fmt.Sprintf("{metadata: {name: r}, spec: {signerName: %s, usages: [client auth], request: %s}}", signer, encoded)
	}
	g.Post(requests, request("kubernetes.io/kube-apiserver-client", "system:masters")).Want(403, "with system:masters group is not allowed")
	g.Post(requests, request("example.com/own", "staff")).Want(201)

	ann := grantTo(g, "ann", "writer", `apiGroups: [certificates.k8s.io], verbs: [patch, create], resources: ["*"]`)
	const approve, fail = `{"status":{"conditions":[{"type":"Approved","status":"True"}]}}`, `[{"op":"add","path":"/status/conditions/-","value":{"type":"Failed","status":"True"}}]`
	g.Do("PATCH", requests+"/r/approval", approve, mergePatch, ann).Want(403, `user not permitted to approve requests with signerName "example.com/own"`)
	grantTo(g, "ann", "approver", `apiGroups: [certificates.k8s.io], verbs: [approve], resources: [signers], resourceNames: ["example.com/*"]`)
	g.Do("PATCH", requests+"/r/approval", approve, mergePatch, ann).Want(200)
	g.Do("PATCH", requests+"/r/status", fail, "Content-Type: application/json-patch+json", ann).Want(403, "user not permitted to sign requests")

	const bundles = "/apis/certificates.k8s.io/v1/clustertrustbundles"
	bundle := fmt.Sprintf(`{metadata: {name: "example.com:own:a"}, spec: {signerName: example.com/own, trustBundle: %q}}`, g.Config.CAData)
	g.Post(bundles, bundle, ann).Want(403, "user not permitted to attest for signerName")
	g.Post(bundles, bundle).Want(201)
}

func TestAdminAccessToDevicesNeedsAMarkedNamespace(t *testing.T) {
	g, _ := start(t)
	const path = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims"
	const claim = "{metadata: {name: c}, spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu, adminAccess: true}}]}}}"
	g.Post(path, claim).Want(422, "spec.devices.requests[0].adminAccess")
	g.Do("PATCH", "/api/v1/namespaces/default", `{"metadata":{"labels":{"resource.kubernetes.io/admin-access":"true"}}}`, mergePatch).Want(200)
	g.Post(path, claim).Want(201)
}

func TestANodeCannotDrawPodsToItself(t *testing.T) {
	g, ctx := start(t)
	agent, node := g.Dial(pki.Agent("one")), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "one"}}
	_, err := agent.Do(ctx, client.Create(node))
	must(t, err)
	g.Post(pods, podWith("own", "", "nodeName: one")).Want(201)
	self, pod := cache.RefOf(node), cache.Pods.Ref("default", "own")
	for _, c := range []struct {
		ref                         cache.Ref
		subresource, patch, refusal string
	}{
		{self, "", `{"metadata":{"labels":{"topology.kubernetes.io/zone":"a","example.com/disk":"ssd","a.node.kubernetes.io/b":"c"}}}`, ""},
		{self, "", `{"metadata":{"labels":{"node-restriction.kubernetes.io/vault":"yes"}}}`, "not allowed to modify labels"},
		{self, "status", `{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`, "not allowed to modify labels"},
		{self, "", `{"spec":{"taints":null}}`, "not allowed to modify taints"},
		{pod, "status", `{"status":{"message":"fine"}}`, ""},
		{pod, "status", `{"metadata":{"labels":{"app":"web"}}}`, "cannot update labels through pod status"},
	} {
		_, err := agent.Do(ctx, client.Patch(c.ref, []byte(c.patch)).On(c.subresource))
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s got %v, want %q", c.patch, err, c.refusal)
		}
	}

	mirror := podOn("one", "mirror")
	create := func(refusal string) {
		t.Helper()
		if _, err := agent.Do(ctx, client.Create(mirror)); (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
			t.Errorf("got %v, want %q", err, refusal)
		}
	}
	create("can only create mirror pods")
	mirror.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "a"}
	mirror.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: "one", UID: "a"}}
	mirror.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "key"}}
	create("a mirror pod may not reference secrets")
	mirror.Spec.ImagePullSecrets = nil
	mirror.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}}}
	create("can not create pods that reference")
	mirror.Spec.Containers[0].EnvFrom = nil
	create("")
}
