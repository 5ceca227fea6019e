package long

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestANodeIsWiredByCNIPlugins(t *testing.T) {
	plugins := cmp.Or(os.Getenv("WHERRY_CNI_PLUGINS"), "/usr/lib/cni")
	if _, err := os.Stat(filepath.Join(plugins, "ptp")); err != nil {
		t.Skip("this test needs Debian's containernetworking-plugins, or WHERRY_CNI_PLUGINS set to a folder with such plugins")
	}
	const ownRange = `"capabilities": {"ipRanges": true}, "ipam": {"type": "host-local", "routes": [{"dst": "0.0.0.0/0"}]}`
	for name, plugin := range map[string]string{
		"ptp":    `"type": "ptp", ` + ownRange,
		"bridge": `"type": "bridge", "isGateway": true, "hairpinMode": true, ` + ownRange,
	} {
		t.Run(name, func(t *testing.T) { testCNI(t, plugins, plugin) })
	}
}

func testCNI(t *testing.T, plugins, plugin string) {
	u, folder := newUser(t), t.TempDir()
	configure := func(plugin string) {
		text := fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "pods", "plugins": [{%s}]}`, plugin)
		u.Check(os.WriteFile(filepath.Join(folder, "10-pods.conflist"), []byte(text), 0o644))
	}
	leases := func() string {
		return cluster.Run(t, command(t, "sh", "-c", "docker compose cp node-2-agent:/var/lib/wherry/cni - | tar -t | grep '/10\\.' || :"))
	}
	settings := []string{"COMPOSE_FILE=compose.yaml:compose.cni.yaml", "WHERRY_CNI_CONFIG=" + folder, "WHERRY_CNI_PLUGINS=" + plugins}
	u.Run(cluster.Pod{Name: "far", Spec: cluster.On("node-1")})
	resettle(t, u, settings...)

	u.Apply(cluster.Pod{Name: "near", Spec: onNode2}.Manifest())
	u.AwaitEvents("FailedCreatePodSandBox: ", "has no CNI configuration")
	configure(`"type": "absent"`)
	u.AwaitEvents(`failed to find plugin "absent"`)
	configure(`"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.250.0/24"}`)
	u.AwaitEvents("it gave the pod the addresses [10.244.250.")
	configure(plugin)
	port := u.FreePort()
	u.Run(cluster.Pod{Name: "next", Spec: onNode2})
	u.Deploy(cluster.LoadBalancer("near", port), cluster.Service("next"), cluster.Service("far"))
	near := u.AwaitPod("near", "is ready", cluster.IsReady).Status.PodIP

	// A new container for the agent, and so nothing of the old one's but its volumes.
	replaceAgent(t, append(settings, "WHERRY_LOG_LEVEL=debug")...)
	u.Run(cluster.Pod{Name: "later", Spec: onNode2})
	expectUntouched(t, u, "near", "next")
	u.Expect(leases(), "/"+near)
	nearService := fmt.Sprintf("http://near.%s:%d", u.Namespace, port)
	for _, from := range []string{"near", "next", "far"} {
		u.Expect(u.Exec(from, "get", nearService, "1")+u.Exec(from, "get", "http://far."+u.Namespace, "1")+u.Exec(from, "get", "http://localhost:8080", "1"), "nearfar"+from)
	}
	u.Expect(u.Exec("near", "get", "http://far/peer", "1"), near)
	page, err := u.Visit(port)
	u.Check(err)
	u.Expect(page, "near")
	u.Deploy("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, spec: {podSelector: {matchLabels: {app: near}}}}")
	if u.TryExec("next", "connect", near+":8080").Code == 0 {
		t.Error("a neighbour gets past a NetworkPolicy")
	}

	docker(t, "compose", "stop", "node-2-agent")
	sandbox := docker(t, "ps", "--quiet", "--filter", "label=wherry.dev/role=sandbox", "--filter", "label=wherry.dev/pod-uid="+string(u.Pod("later").UID))
	docker(t, "rm", "--force", sandbox)
	docker(t, "compose", "start", "node-2-agent")
	u.AwaitPod("later", "has recovered", cluster.HasRecovered)
	u.Kubectl("delete", "pods", "--all")
	u.Until("every address is released", func() error {
		left := leases()
		return cluster.Unless(left == "", "these are not: %s", strings.Fields(left))
	})
}
