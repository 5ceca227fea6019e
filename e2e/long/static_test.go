package long

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// staticFolder is node-2's, for one test.
type staticFolder struct {
	*cluster.User
	t *testing.T
}

func (f staticFolder) path(name string) string {
	return filepath.Join(f.Dir, "static-pods", "node-2", f.Namespace+"-"+name+".yaml")
}

func (f staticFolder) write(name, content string) {
	f.Check(os.WriteFile(f.path(name), []byte(f.Fill(content)), 0o600))
	f.t.Cleanup(func() { _ = os.Remove(f.path(name)) })
}

func staticPod(name, greeting, spec string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: ` + name + `, namespace: $NAMESPACE, labels: {app: ` + name + `}}, spec: {` + spec +
		` containers: [{name: app, image: $IMAGE, imagePullPolicy: Never, command: [specimen, serve, -greeting=` + greeting + `]}]}}`
}

func (f staticFolder) containers(name string) []string {
	return partsOf(f.t, "container", "node-2", "role=container", "pod-namespace="+f.Namespace, "pod-name="+name+"-node-2")
}

func (f staticFolder) awaitContainers(name string, count int) {
	f.t.Helper()
	f.Until("the engine follows the folder", func() error {
		found := f.containers(name)
		return cluster.Unless(len(found) == count, "%s has the containers %v, want %d", name, found, count)
	})
}

func (f staticFolder) awaitAnswer(service, want string) {
	f.t.Helper()
	f.Until("the static pod answers", func() error { return cluster.Has(f.TryExec("far", "get", "http://"+service, "1").Stdout, want) })
}

func TestAStaticPodFollowsItsFileAndNotItsMirror(t *testing.T) {
	u := newUser(t)
	f := staticFolder{u, t}
	u.Apply(cluster.Service("web"))
	u.Run(cluster.Pod{Name: "far", Spec: cluster.On("node-1")})
	f.write("broken", "kind: [")
	f.write("greedy", staticPod("greedy", "", "volumes: [{name: login, secret: {secretName: login}}],"))
	f.write("web", staticPod("web", "one-", ""))
	f.awaitAnswer("web", "one-web-node-2")
	u.AwaitOutput("describe node node-2", "InvalidStaticPod", u.Namespace+"-broken.yaml: it is not YAML", u.Namespace+"-greedy.yaml: a static pod cannot refer to a Secret")
	u.Expect(u.Kubectl("describe", "pod", "web-node-2"), "Controlled By: Node/node-2", "kubernetes.io/config.source: file", "kubernetes.io/config.hash:", "Container started")
	u.Expect(u.Kubectl("logs", "web-node-2"), "serving as web-node-2")
	u.Expect(u.Exec("web-node-2", "echo", "inside"), "inside")
	u.AwaitOutput("top pods", "web-node-2")

	running := f.containers("web")
	u.Expect(u.Kubectl("drain", "node-2", "--dry-run=server", "--pod-selector=app=web"), "node/node-2 drained")
	u.Kubectl("delete", "pod", "web-node-2")
	u.AwaitOutput("get pods", "web-node-2 1/1 Running 0")
	f.write("web", staticPod("web", "one-", "restartPolcy: Never,"))
	u.AwaitOutput("describe node node-2", `unknown field "restartPolcy"`)
	if now := f.containers("web"); !slices.Equal(now, running) {
		t.Errorf("neither the mirror's deletion nor a slip in the file should touch %v, but there is %v", running, now)
	}

	log := u.Start("logs", "--follow", "web-node-2")
	log.Await("serving as")
	f.write("web", staticPod("web", "two-", ""))
	log.Await("got SIGTERM")
	f.awaitAnswer("web", "two-web-node-2")
	u.Check(os.Remove(f.path("web")))
	f.awaitContainers("web", 0)
	u.AwaitOutput("get pod web-node-2", "NotFound")
}

func TestStaticPodsNeedNoControlPlane(t *testing.T) {
	u := newUser(t)
	f := staticFolder{u, t}
	u.Apply(cluster.Service("late"))
	u.Run(cluster.Pod{Name: "far", Spec: cluster.On("node-1")}, cluster.Pod{Name: "bound", Spec: cluster.On("node-2")})
	f.write("early", staticPod("early", "", ""))
	f.write("steady", staticPod("steady", "", ""))
	u.AwaitOutput("get pods", "early-node-2 1/1", "steady-node-2 1/1")
	steady := f.containers("steady")

	docker(t, "compose", "stop", "gateway")
	defer docker(t, "compose", "up", "--detach", "--wait")
	u.Check(os.Remove(f.path("early")))
	f.awaitContainers("early", 0)
	docker(t, "restart", partsOf(t, "container", "node-2", "role=agent")[0])
	f.write("late", staticPod("late", "", ""))
	f.awaitContainers("late", 1)

	docker(t, "compose", "up", "--detach", "--wait")
	f.awaitAnswer("late", "late-node-2")
	u.AwaitOutput("get pod early-node-2", "NotFound")
	u.AwaitOutput("get pods", "bound 1/1 Running 0", "steady-node-2 1/1 Running 0")
	if now := f.containers("steady"); !slices.Equal(now, steady) {
		t.Errorf("the agent's restart replaced %v with %v", steady, now)
	}
}
