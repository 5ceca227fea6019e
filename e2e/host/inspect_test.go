package host

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestConfigShowsEveryServicesSettingsAndNoSecret(t *testing.T) {
	u := newParallelUser(t)
	u.Expect(wherry(t, u, "config"), "gateway WHERRY_HISTORY_AGE 24h", "controller WHERRY_EVENT_AGE 1h", "scheduler WHERRY_LOG_LEVEL info",
		"node-agent/node-1 WHERRY_HOST_PORTS on", "node-agent/node-2 WHERRY_HOST_PORTS off", "proxy/node-2 WHERRY_EGRESS off")
	var config struct {
		Services []struct {
			Service  string
			Settings map[string]string
		}
	}
	u.Check(json.Unmarshal([]byte(wherry(t, u, "config", "-o", "json")), &config))
	if first := config.Services[0]; first.Service != "gateway" || first.Settings["DATABASE_URL"] != "postgres://postgres:5432/wherry" {
		t.Errorf("want the gateway, and its database without a login; got %+v", first)
	}

	name, kubeconfig := "viewer-"+u.Namespace, filepath.Join(t.TempDir(), "kubeconfig")
	u.Check(os.WriteFile(kubeconfig, []byte(wherry(t, u, "user", "add", name, "--role", "admin")), 0o600))
	defer wherry(t, u, "user", "rm", name)
	for _, args := range []string{"config", "node rules node-1", "node add", "node rm node-3"} {
		u.Expect(cluster.Try(t, command(t, "wherry", append(strings.Fields(args), "--kubeconfig", kubeconfig)...)).Stderr, `User "`+name+`" cannot`)
	}
}

func TestNodeRulesShowWhereEachServiceLeads(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(cluster.Deployment("web", 1), `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, sessionAffinity: ClientIP,
  externalTrafficPolicy: Local, selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}`)
	u.Apply(cluster.Service("idle"))
	pod := u.Pods("web")[0]
	other := map[string]string{"node-1": "node-2", "node-2": "node-1"}[pod.Spec.NodeName]
	field := func(object, path string) string { return u.Kubectl("get", object, "-o", "jsonpath={"+path+"}") }
	backend := "/TCP " + pod.Status.PodIP + ":8080 " + u.Namespace + "/" + pod.Name
	want := []string{
		u.Namespace + "/web ClusterIP " + field("service/web", ".spec.clusterIP") + ":80" + backend + " (keeps a client for 10800s)",
		u.Namespace + "/web NodePort " + field("node/"+other, ".status.addresses[0].address") + ":" + field("service/web", ".spec.ports[0].nodePort") +
			backend + " (not for clients outside the node)",
		u.Namespace + "/idle ClusterIP " + field("service/idle", ".spec.clusterIP") + ":80/TCP <none> (connections are refused)",
	}
	u.Until("the rules show it", func() error { return cluster.Has(wherry(t, u, "node", "rules", other), want...) })
	u.Expect(wherry(t, u, "node", "rules", other, "-o", "json"), `"owner": "`+u.Namespace+`/web"`, `"insideOnly": true`)
	u.Expect(tryWherry(t, u, "node", "rules", "nowhere").Stderr, `"nowhere" not found`)
}

func TestAServicesMirrorFollowsItsContainer(t *testing.T) {
	u := newUser(t)
	const get = "--namespace=kube-system get pod kube-scheduler-node-1"
	restarts, err := strconv.Atoi(u.Kubectl(strings.Fields(get + " -o jsonpath={.status.containerStatuses[0].restartCount}")...))
	u.Check(err)
	docker(t, "compose", "stop", "scheduler")
	defer docker(t, "compose", "start", "scheduler")
	u.AwaitOutput(get, "0/1 Completed")
	u.Expect(u.Kubectl("--namespace=kube-system", "logs", "kube-scheduler-node-1", "--tail=1"), "msg=stopped")
	u.Expect(wherry(t, u, "config"), "scheduler <unknown> it is not connected")

	docker(t, "compose", "start", "scheduler")
	u.AwaitOutput(get, "1/1 Running "+strconv.Itoa(restarts+1)+" (")
	if previous := u.Kubectl("--namespace=kube-system", "logs", "kube-scheduler-node-1", "--previous"); !strings.HasSuffix(previous, "msg=stopped service=scheduler") {
		t.Errorf("the previous log should end where that run did:\n%s", previous)
	}
}
