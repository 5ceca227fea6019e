package long

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// installation is a further cluster, which shares no name, port or credential with the suite's.
type installation struct {
	cluster.Cluster
	t *testing.T
	// folder has its compose.yaml.
	folder, name string
	settings     []string
}

// newInstallation starts nothing, and removes at the end whatever has been started.
func newInstallation(t *testing.T, first *cluster.User, folder, suffix string) *installation {
	address := netip.MustParseAddr(first.HostAddress).As4()
	address[2]++
	in := &installation{t: t, folder: folder, name: project + "-" + suffix}
	in.Dir, in.HostAddress = filepath.Join(t.TempDir(), "admin"), netip.AddrFrom4(address).String()
	in.settings = []string{
		"COMPOSE_PROJECT_NAME=" + in.name, "WHERRY_DIR=" + in.Dir, "KUBECONFIG=" + in.Kubeconfig(), "KUBECACHEDIR=" + t.TempDir(),
		fmt.Sprint("WHERRY_API_PORT=", first.FreePort()), "WHERRY_CONSOLE_PORT=", "WHERRY_HOST_ADDRESS=" + in.HostAddress,
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(in.try("docker compose logs --no-color --tail 30").Output())
		}
		in.run("make clean")
		in.try("docker rmi " + in.name + "-anchor:1 wherry:" + in.name + " wherry-e2e:" + in.name)
	})
	return in
}

// start uses the images of the suite's own cluster.
func (in *installation) start() {
	in.t.Helper()
	in.run(fmt.Sprintf("docker tag %s-anchor:1 %s-anchor:1 && docker compose up --detach --wait --no-build", project, in.name))
}

func (in *installation) shell(line string) *exec.Cmd {
	shell := command(in.t, "sh", "-c", line)
	shell.Dir, shell.Env = in.folder, append(os.Environ(), in.settings...)
	return shell
}

func (in *installation) run(line string) string {
	in.t.Helper()
	return cluster.Run(in.t, in.shell(line))
}

func (in *installation) try(line string) cluster.Result {
	in.t.Helper()
	return cluster.Try(in.t, in.shell(line))
}

// operate runs the CLI as the suite's administrator.
func operate(t *testing.T, u *cluster.User, args ...string) cluster.Result {
	t.Helper()
	return cluster.Try(t, command(t, "wherry", append([]string{"--kubeconfig", u.Kubeconfig()}, args...)...))
}
