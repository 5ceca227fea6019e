package hosts

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"wherry.dev/wherry/e2e/cluster"
)

// An engine starts containers in any order, so one start proves little.
func TestTheUsualClusterComesBackUnaided(t *testing.T) {
	m, _ := startCluster(t, "COMPOSE_FILE=compose.yaml")
	m.run(t, "wherry apply --wait=3m -f examples/hello.yaml")
	pods := strings.Fields(m.run(t, "kubectl get pods -o jsonpath='{.items[*].metadata.name}'"))
	for round := range 4 {
		start := m.boot
		if round == 0 {
			m.stopEngine(t)
			start = m.startEngine
		} else {
			m.cutPower()
			m.liveRestore = round == 3
		}
		began := time.Now()
		start(t)
		answered := time.Since(began)
		m.await(t, "curl -fsS --fail-early --max-time 5 -H 'Connection: close' 'http://127.0.0.1:8080/?[1-60]'", pods...)
		t.Logf("the engine answered after %.0f s, and both pods after %.0f s", answered.Seconds(), time.Since(began).Seconds())
		m.await(t, "wherry status")
	}
	m.stopEngine(t)
	m.startEngine(t)
	m.run(t, "kubectl scale deployment hello --replicas 3 && kubectl rollout status deployment hello --timeout 3m")
}

// keeper is a pod with a claim and a Secret, which are kept on a node's disk and in its memory.
func keeper(node string) string {
	name := "keeper-" + node
	return cluster.File(
		fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}", name),
		fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {word: sesame}}", name),
		cluster.Pod{
			Name: name, Container: "volumeMounts: [{name: data, mountPath: /data}, {name: secret, mountPath: /secret}]",
			Spec: cluster.On(node) + fmt.Sprintf("\nvolumes: [{name: data, persistentVolumeClaim: {claimName: %s}}, {name: secret, secret: {secretName: %[1]s}}]", name),
		}.Manifest())
}

var keepers = []string{"node-1", "east"}

func (s *site) restartEngines(t *testing.T) {
	for _, node := range keepers {
		s.deploy(t, keeper(node))
		s.laptop.run(t, in("keeper-"+node, "write /data/note kept-on-"+node))
	}
	for _, m := range []*machine{s.server, s.east} {
		began := time.Now()
		m.stopEngine(t)
		t.Logf("the engine of %s took %.0f s to stop", m.name, time.Since(began).Seconds())
		began = time.Now()
		m.startEngine(t)
		s.awaitRecovery(t, began)
	}
}

// The guests come up first, and find no server.
func (s *site) cutPower(t *testing.T) {
	all := []*machine{s.east, s.west, s.server}
	for _, m := range all {
		m.cutPower()
	}
	began := time.Now()
	for _, m := range all {
		m.boot(t)
	}
	s.server.run(t, `ip address add "$1/24" dev eth0`, secondAddress)
	s.awaitRecovery(t, began)
}

// awaitRecovery only looks, until the last step shows that the cluster takes new work.
func (s *site) awaitRecovery(t *testing.T, began time.Time) {
	t.Helper()
	s.awaitServing(t)
	t.Logf("everything served again after %.0f s", time.Since(began).Seconds())
	for _, node := range keepers {
		s.laptop.await(t, in("keeper-"+node, "cat /data/note"), "kept-on-"+node)
		s.laptop.expect(t, in("keeper-"+node, "cat /secret/word"), "sesame")
	}
	s.laptop.await(t, in("on-east", "get http://exporter 1"), "west")
	s.laptop.await(t, in("on-east", "connect kubernetes.default:443"))
	s.laptop.await(t, "wherry status")
	s.deploy(t, cluster.Deployment("fresh", 2))
	s.laptop.run(t, "kubectl delete deployment fresh --cascade=foreground")
}
