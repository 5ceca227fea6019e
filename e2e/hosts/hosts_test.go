package hosts

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// These exist only on the test's own network.
const (
	serverName    = "wherry.test"
	serverAddress = "192.0.2.10"
	// secondAddress is one that the server gains later.
	secondAddress = "192.0.2.11"
)

// site is a server, two more hosts, and a laptop from which the cluster is used.
type site struct {
	laptop, server, east, west *machine
	// joinEast is the command with which that host has joined.
	joinEast string
}

// Each step leaves the site as the next one needs it.
func TestHosts(t *testing.T) {
	s := newSite(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a server is used from another machine", s.useServer},
		{"a bad token changes nothing", s.refuseBadTokens},
		{"hosts join with one command", s.join},
		{"pods reach each other across hosts", s.crossHosts},
		{"Services lead across hosts", s.crossServices},
		{"policies hold across hosts", s.crossPolicies},
		{"traffic needs no control plane or agent", s.outliveServices},
		{"a host joins again", s.joinAgain},
		{"all comes back after the engines restart", s.restartEngines},
		{"all comes back after a power cut", s.cutPower},
		{"a host leaves", s.leave},
	} {
		if !t.Run(step.name, step.run) {
			t.Log(s.laptop.try(t, "kubectl get nodes,pods,services,events -o wide").Output())
			return
		}
	}
}

// startCluster returns a machine whose cluster is up, and a laptop that has its kubeconfig.
func startCluster(t *testing.T, settings ...string) (server, laptop *machine) {
	if os.Getenv("WHERRY_E2E_HOSTS") == "" {
		t.Skip("this test starts Docker engines: run `make test-hosts`")
	}
	admin := t.TempDir()
	kubeconfig := "KUBECONFIG=" + filepath.Join(admin, "kubeconfig")
	laptop = newMachine(t, "laptop", "192.0.2.1", nil, []string{kubeconfig})
	server = newMachine(t, "server", serverAddress, laptop, append(settings, kubeconfig, "COMPOSE_PROGRESS=quiet", "WHERRY_DIR="+admin, "WHERRY_EGRESS=off",
		"COMPOSE_PROJECT_NAME="+os.Getenv("COMPOSE_PROJECT_NAME"), "WHERRY_IMAGE_TAG="+os.Getenv("WHERRY_IMAGE_TAG")))
	server.load(t, strings.Fields(server.run(t, "docker compose config --images | sort -u"))...)
	server.run(t, "docker compose up --detach --wait")
	return server, laptop
}

func newSite(t *testing.T) *site {
	s := &site{}
	s.server, s.laptop = startCluster(t, "COMPOSE_FILE=compose.yaml:compose.prod.yaml", "WHERRY_PUBLIC_HOST="+serverName)
	s.east, s.west = newMachine(t, "east", "192.0.2.20", s.laptop, nil), newMachine(t, "west", "192.0.2.30", s.laptop, nil)
	for _, m := range []*machine{s.server, s.east, s.west} {
		m.load(t, cluster.Image)
	}
	return s
}

// deploy returns once the documents serve.
func (s *site) deploy(t *testing.T, documents ...string) string {
	t.Helper()
	return cluster.Run(t, s.applying(t, "wherry apply --wait=3m -f -", documents))
}

func (s *site) applying(t *testing.T, script string, documents []string) *exec.Cmd {
	command := s.laptop.bounded(t, script)
	command.Stdin = strings.NewReader(strings.ReplaceAll(cluster.File(documents...), "$IMAGE", cluster.Image))
	return command
}

func (s *site) addressOf(t *testing.T, pod string) string {
	t.Helper()
	return s.laptop.run(t, "kubectl get pod "+pod+" -o jsonpath={.status.podIP}")
}

// in returns the script that runs the specimen in a pod.
func in(pod, args string) string { return "kubectl exec " + pod + " -- specimen " + args }

func (s *site) useServer(t *testing.T) {
	if nodes := s.laptop.run(t, "kubectl get nodes -o name"); nodes != "node/node-1" {
		t.Errorf("the nodes are %s", nodes)
	}
	alice := filepath.Join(t.TempDir(), "alice")
	s.server.run(t, `wherry user add alice --role view >"$1"`, alice)
	s.laptop.expect(t, "cat "+alice+"; kubectl --kubeconfig "+alice+" auth whoami", "server: https://wherry.test:6443", "Username alice")
	s.laptop.expectRefusal(t, "curl -sS http://wherry.test:6080", "Failed to connect")

	s.deploy(t, cluster.Site("site", "").Manifest(), cluster.Service("site"), cluster.Ingress("site", "", "wherry.test Prefix / site"))
	s.laptop.expect(t, "curl -fsS http://wherry.test/", "site HTTP/1.1 wherry.test")
	s.laptop.expect(t, "curl -fsSk https://wherry.test/", "site HTTP/1.1 wherry.test")

	// Outside strict mode, the image that the engine has would do.
	s.server.run(t, `docker tag "$1" "$2" && kubectl run strict --image "$2" --image-pull-policy Always`, cluster.Image, "127.0.0.1:5000/unpushed")
	s.laptop.await(t, "kubectl get events --field-selector involvedObject.name=strict", "Failed to pull")
	s.laptop.run(t, "kubectl delete pod strict --now")
}
