package host

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestWhyFindsNothingInWhatIsHealthy(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(web(), cluster.Service("web"), cluster.Deployment("idle", 0), cluster.Service("idle"), cluster.Job("once", "echo"),
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: spare}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}",
		"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny-all}, spec: {podSelector: {}}}",
		"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web}, spec: {podSelector: {}, ingress: [{ports: [{port: 8080}]}]}}")
	pod := u.AwaitReplicas("web", 1)[0].Name
	docker(t, "kill", containerOf(u, pod))
	u.AwaitPod(pod, "has recovered", cluster.HasRecovered)
	u.Kubectl("rollout", "status", "deploy/web")

	for _, subject := range []string{"ns/" + u.Namespace, "deploy/web", "svc/web", "po/" + pod, "deploy/idle", "job/once", "pvc/spare", "node/node-1"} {
		if d := u.Why(subject); d.Code != 0 || !d.Ready || d.Problems == nil || len(d.Problems) > 0 {
			t.Errorf("of %s, why says %+v", subject, d)
		}
	}
	u.Expect(u.Request(http.MethodGet, "/why/deploy/web?namespace="+u.Namespace, "").Body, "deployment/web is healthy.")
	u.Cure(breakage{Subject: "svc/idle", Layer: "networking", Reason: "NoEndpoints", Says: []string{"scaled to zero"}, Passing: true})
}

func TestWhyInventsNoCauseForWhatIsStarting(t *testing.T) {
	u := newParallelUser(t)
	u.Apply(cluster.Deployment("web", 2, "-warm-up=1h") + inContainer + "startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, failureThreshold: 600}")
	u.AwaitEvents("Startup probe failed")
	if d := u.Why("deploy/web"); d.Code != 2 || d.Ready || len(d.Problems) > 0 || len(d.Waiting) == 0 {
		t.Errorf("why says %+v", d)
	}
}

func TestWhyRefusesWhatItCannotFind(t *testing.T) {
	u := newParallelUser(t)
	u.Apply(cluster.Deployment("checkout", 0))
	for args, want := range map[string]string{
		"deploy/chekout": `did you mean "checkout"?`, "deploymeent/checkout": `did you mean "deployment"?`, "deploy": "KIND/NAME",
		"-n no-such-namespace": `"no-such-namespace" not found`, "--colour": "unknown flag",
	} {
		if result := u.CLI("", append([]string{"why"}, strings.Fields(args)...)...); result.Code != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("why %s ended with %d: %s", args, result.Code, result.Output())
		}
	}
}

func TestWhyShowsOnlyWhatTheCallerMayRead(t *testing.T) {
	u := newParallelUser(t)
	as := func(name, resources string) []string {
		u.Kubectl("create", "serviceaccount", name)
		u.Kubectl("create", "role", name, "--verb=get,list", "--resource="+resources)
		u.Kubectl("create", "rolebinding", name, "--role="+name, "--serviceaccount="+u.Namespace+":"+name)
		admin, err := os.ReadFile(u.Kubeconfig())
		u.Check(err)
		kubeconfig := filepath.Join(t.TempDir(), name)
		u.Check(os.WriteFile(kubeconfig, []byte(strings.ReplaceAll(string(admin), u.Config.BearerToken, u.Kubectl("create", "token", name))), 0o600))
		return []string{"--kubeconfig", kubeconfig}
	}
	ask := func(user []string, subject string, code int, has []string, lacks ...string) {
		t.Helper()
		for _, format := range [][]string{nil, {"-o", "json"}} {
			result := u.CLI("", append(append([]string{"why", subject}, format...), user...)...)
			u.Expect(result.Output(), has...)
			for _, phrase := range append(lacks, "swordfish", "\x1b", "\u009b") {
				if result.Code != code || strings.Contains(result.Output(), phrase) {
					t.Errorf("want exit code %d and no %q, got %d: %s", code, phrase, result.Code, result.Output())
				}
			}
		}
	}
	password := "env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]"
	u.Apply("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: swordfish}}", cluster.Service("crash"),
		cluster.Job("crash", `exit, "3", "\e[2J\u009b31m refused $(PASSWORD)"], `+strings.TrimSuffix(password, "]"), "backoffLimit: 0"),
		cluster.Unprobed("keyless", "command: [specimen, serve], "+strings.Replace(password, "key: password", "key: pasword", 1)))
	u.Kubectl("wait", "job/crash", "--for=condition=Failed", "--timeout="+cluster.Patience.String())
	u.AwaitEvents("couldn't find key")
	u.Until("the pod's status has the failure", func() error { return cluster.Has(u.CLI("", "why", "deploy/keyless").Stdout, "MissingKey") })

	ask(nil, "job/crash", 1, []string{"exit code 3", `x1b[2J`, "refused [secret]"})
	ask(nil, "deploy/keyless", 1, []string{"MissingKey", "has only password"})
	pods := as("pods", "deployments,jobs,pods")
	ask(pods, "job/crash", 1, []string{"exit code 3", "logs, which you may not read"}, "refused")
	ask(pods, "deploy/keyless", 1, []string{"MissingKey"}, "password", "MissingSecret")
	ask(pods, "svc/crash", 2, []string{"forbidden"})
	shallow := as("shallow", "deployments,services")
	ask(shallow, "deploy/keyless", 2, []string{"You may not list pods"}, "keyless-", "pasword")
	ask(shallow, "svc/crash", 2, []string{"You may not list pods"}, "matches no pod")
	ask(shallow, "ns/"+u.Namespace, 2, []string{"You may not list"}, "crash", "pasword")
}
