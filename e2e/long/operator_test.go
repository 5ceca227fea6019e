package long

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"wherry.dev/wherry/e2e/cluster"
)

func buildOperator(t *testing.T) (image string) {
	t.Helper()
	image, dir := "wherry-operator:"+project, t.TempDir()
	build := command(t, "go", "-C", "e2e/long/operator", "build", "-ldflags=-s -w", "-o", dir, ".")
	build.Env = append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0", "GOOS=linux")
	cluster.Run(t, build)
	docker(t, "build", "--tag", image, "--file", "e2e/long/operator/Dockerfile", dir)
	t.Cleanup(func() { docker(t, "rmi", "--force", image) })
	return image
}

func installOperator(t *testing.T, u *cluster.User) {
	t.Helper()
	template, err := os.ReadFile("operator/install.yaml")
	u.Check(err)
	certificate, key, err := cert.GenerateSelfSignedCertKey("operator."+u.Namespace+".svc", nil, nil)
	u.Check(err)
	encode, file := base64.StdEncoding.EncodeToString, filepath.Join(t.TempDir(), "install.yaml")
	manifest := strings.NewReplacer("$OPERATOR", buildOperator(t), "$CERTIFICATE", encode(certificate), "$KEY", encode(key)).Replace(u.Fill(string(template)))
	u.Check(os.WriteFile(file, []byte(manifest), 0o600))
	u.Kubectl("apply", "-f", file)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(u.Try("logs", "-l", "app=operator", "--tail=50").Output())
		}
		// The operator must outlive its objects, which have its finalizer.
		u.Kubectl("delete", "crd", "sites.operator.example.com")
		u.Kubectl("delete", "-f", file, "--ignore-not-found", "--cascade=foreground")
	})
	u.AwaitReplicas("operator", 2)
}

// awaitLeader returns the pod that holds the operator's Lease, once that is none of those named.
func awaitLeader(u *cluster.User, former ...string) (pod string) {
	u.Until("the operator has a leader", func() error {
		pod, _, _ = strings.Cut(u.Try("get", "lease", "sites", "-o", "jsonpath={.spec.holderIdentity}").Stdout, "_")
		return cluster.Unless(pod != "" && !slices.Contains(former, pod), "the Lease is held by %q", pod)
	})
	return pod
}

func TestAControllerRuntimeOperatorWorksUnmodified(t *testing.T) {
	u := newParallelUser(t)
	installOperator(t, u)
	leader := awaitLeader(u)
	awaitSite := func(replicas string) {
		t.Helper()
		u.Kubectl("wait", "site/shop", "--for=jsonpath={.status.replicas}="+replicas, "--timeout=3m")
		u.Kubectl("wait", "site/shop", "--for=condition=Ready", "--timeout=3m")
	}

	// The old version goes through the operator's conversion webhook, in a pod.
	u.Until("the webhook answers", func() error {
		create := u.Command("apply", "-f", "-")
		create.Stdin = strings.NewReader(u.Fill(`{apiVersion: operator.example.com/v1beta1, kind: Site, metadata: {name: shop}, spec: {image: "$IMAGE", size: 2}}`))
		return cluster.Has(cluster.Try(t, create).Output(), "shop created")
	})
	awaitSite("2")
	expectInferred(t, u)
	u.Expect(u.Kubectl("get", "sites"), "NAME REPLICAS READY shop 2 True")
	u.AwaitEvents("LeaderElection: "+leader, "Deployed: Created the Deployment shop")
	u.Expect(u.Kubectl("describe", "site", "shop"), "operator.example.com/farewell", "Created the Deployment shop")
	u.Expect(u.Kubectl("get", "deployment", "shop", "-o", "jsonpath=generation {.metadata.generation}."), "generation 1.")

	u.Kubectl("delete", "deployment/shop", "service/shop")
	// Given two objects that are both missing, kubectl does not wait.
	u.Kubectl("wait", "--for=create", "deployment/shop", "--timeout=3m")
	u.Kubectl("wait", "--for=create", "service/shop", "--timeout=3m")
	for _, pod := range cluster.Names(u.Pods("operator")) {
		log := u.Kubectl("logs", pod)
		if strings.Contains(log, "Starting workers") != (pod == leader) || strings.Contains(log, "forbidden") || strings.Contains(log, "Failed to watch") {
			t.Errorf("the leader is %s, and the log of %s is:\n%s", leader, pod, log)
		}
	}

	u.Kubectl("delete", "pod", leader)
	leader = awaitLeader(u, leader)
	u.Kubectl("scale", "site", "shop", "--replicas=3")
	awaitSite("3")
	u.Expect(u.Kubectl("get", "sites.v1beta1.operator.example.com", "shop", "-o", "yaml"), "size: 3")

	u.Kubectl("delete", "site", "shop")
	u.Expect(u.Kubectl("get", "configmap", "shop-farewell", "-o", "jsonpath={.data.by}"), leader)
	u.Kubectl("wait", "--for=delete", "deployment/shop", "service/shop", "--timeout=3m")
	u.AwaitReplicas("shop", 0)
}
