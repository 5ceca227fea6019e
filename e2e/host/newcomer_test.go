package host

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// clone is a fresh copy of the checkout, with the settings of a cluster of its own.
type clone struct {
	t        *testing.T
	dir      string
	settings []string
}

func newClone(t *testing.T, settings ...string) clone {
	t.Helper()
	c := clone{t, t.TempDir(), settings}
	// Unlike `git clone`, this takes the changes that are being tested along.
	cluster.Run(t, command(t, "sh", "-c", `git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT - | tar -xC "$0"`, c.dir))
	return c
}

func (c clone) shell(line string) *exec.Cmd {
	shell := command(c.t, "sh", "-c", line)
	shell.Dir = c.dir
	shell.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WHERRY_DIR=") }), c.settings...)
	return shell
}

func (c clone) run(line string) string {
	c.t.Helper()
	return cluster.Run(c.t, c.shell(line))
}

func TestANewcomerStartsASecondClusterFromAFreshClone(t *testing.T) {
	first := newParallelUser(t)
	port := first.FreePort()
	first.Deploy(cluster.Deployment("web", 1), cluster.LoadBalancer("web", port))
	stopVisiting := first.KeepVisiting(port)

	name, apiPort, address := project+"-second", first.FreePort(), netip.MustParseAddr(first.HostAddress).Next().String()
	second := newClone(t, "COMPOSE_PROJECT_NAME="+name, "WHERRY_IMAGE_TAG="+name, fmt.Sprint("WHERRY_API_PORT=", apiPort), "WHERRY_CONSOLE_PORT=", "WHERRY_HOST_ADDRESS="+address)
	t.Cleanup(func() {
		second.run("make clean")
		cluster.Try(t, command(t, "docker", "rmi", "wherry:"+name, "wherry-e2e:"+name, name+"-anchor:1"))
	})
	api := fmt.Sprintf("https://127.0.0.1:%d", apiPort)

	first.Expect(second.run("make demo"), "deployment.apps/hello created", "service/hello created", "Hello from hello-", "rules live on node-1", "rules live on node-2")

	second.run("docker compose up -d --wait")
	first.Expect(second.run("curl -K .wherry/curlrc --data-binary @examples/hello.yaml '"+api+"/apply?wait=60s'"), "deployment.apps/hello unchanged")
	first.Expect(second.run("curl --noproxy '*' http://"+address+":8080"), "Hello from hello-")
	first.Expect(second.run("KUBECONFIG=.wherry/kubeconfig kubectl --cache-dir .cache/kubectl get pods -o wide"), "1/1 Running", "node-1", "node-2")
	first.Check(os.WriteFile(filepath.Join(second.dir, "pod.yaml"), []byte(first.Fill(cluster.Pod{Name: "posted"}.Manifest())), 0o600))
	first.Expect(second.run(`curl --noproxy '*' -fk -H "Authorization: Bearer $(cat .wherry/token)" -H 'Content-Type: application/yaml' --data-binary @pod.yaml `+
		api+"/api/v1/namespaces/default/pods"), `"posted"`)
	first.Expect(second.run("docker compose run --rm e2e -test.run TestAPodPostedAsYAMLRuns"), "--- PASS: TestAPodPostedAsYAMLRuns")

	// The clusters share neither objects nor credentials.
	first.Expect(first.Try("get", "deployment", "hello", "--namespace=default").Stderr, "NotFound")
	first.Expect(second.run(`curl --noproxy '*' -k -H "Authorization: Bearer $(cat .wherry/token)" `+first.Config.Host+"/api/v1/pods"), "Unauthorized")

	second.run("make clean")
	label := "label=wherry.dev/cluster=" + name
	if left := docker(t, "ps", "-aq", "-f", label) + docker(t, "volume", "ls", "-q", "-f", label) + docker(t, "network", "ls", "-q", "-f", label); left != "" {
		t.Errorf("clean left %s", left)
	}
	if _, err := os.Stat(filepath.Join(second.dir, ".wherry")); !os.IsNotExist(err) {
		t.Errorf("clean left the credentials: %v", err)
	}
	first.Check(stopVisiting())
}

func TestOfflineImagesServeAndHaveAShell(t *testing.T) {
	u := newParallelUser(t)
	if _, err := exec.LookPath("apt-get"); err != nil {
		t.Skip("the stand-ins are made from Debian's packages, and this host has no apt-get")
	}
	busybox, nginx := "busybox:"+project, "nginx:"+project
	cluster.Run(t, command(t, "make", "offline-images", "STANDIN_TAG="+project))
	defer docker(t, "rmi", "--force", busybox, nginx)
	u.Expect(cluster.Try(t, command(t, "make", "offline-images", "STANDIN_TAG="+project)).Stderr, "Kept "+busybox, "Kept "+nginx)

	u.Run(
		cluster.Pod{Name: "nginx", Image: nginx, Command: "null", Container: "readinessProbe: {httpGet: {port: 80}, periodSeconds: 1}"},
		cluster.Pod{Name: "busybox", Image: busybox, Command: `[sleep, "3600"]`})
	u.Expect(u.Kubectl("exec", "busybox", "--", "sh", "-c", "wget -qO- "+u.Pod("nginx").Status.PodIP), "Welcome to nginx")
	u.Expect(u.Kubectl("exec", "nginx", "--", "sh", "-c", "echo $((6 * 7))"), "42")
	u.Kubectl("delete", "pods", "nginx", "busybox", "--grace-period=1")
}
