package hosts

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"wherry.dev/wherry/e2e/cluster"
)

// lanMTU is below Ethernet's, so that a tunnel which assumed that would be found out.
const lanMTU = 1400

// firstProcess gives a machine its own /etc, /run and /var/lib, so that every default path of Docker is
// the machine's own. All that runs on the machine ends with it, and it ends with its standard input.
const firstProcess = `set -e
hostname "$1"
mount -t tmpfs tmpfs /run
mkdir -p /run/etc /run/etc-work "$2/lib"
mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc-work /etc
mount --bind "$2/lib" /var/lib
mount --make-rshared /
rm -rf /etc/docker /etc/hosts /etc/resolv.conf
printf '127.0.0.1 localhost\n%s %s\n' "$3" "$4" >/etc/hosts
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
ip link set lo up
echo up
read -r _`

// machine is a set of namespaces, and a folder that stands for its disk.
type machine struct {
	name, address, disk string
	// lan is the machine that has the bridge. It is nil for that one, which runs no engine.
	lan *machine
	env []string
	// liveRestore has the engine leave its containers running when it stops.
	liveRestore bool

	first, engine *exec.Cmd
	power         io.Closer
}

func newMachine(t *testing.T, name, address string, lan *machine, env []string) *machine {
	m := &machine{name: name, address: address, disk: t.TempDir(), lan: lan, env: env}
	t.Cleanup(func() {
		if t.Failed() && m.engine != nil {
			t.Log(m.try(t, `grep -v level=info "$1"/engine.log | tail -n 15; docker ps -a --format "{{.Names}} {{.Status}}"; for c in $(docker ps -aq -f label=wherry.dev/role=agent) $(docker ps -aq -f label=wherry.dev/role=proxy); do docker logs --tail 25 $c; done`, m.disk).Output())
		}
		m.cutPower()
		m.removeCgroups()
	})
	m.boot(t)
	return m
}

func (m *machine) boot(t *testing.T) {
	t.Helper()
	m.first = exec.Command("unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc", "--propagation=private",
		"bash", "-c", firstProcess, "-", m.name, m.disk, serverAddress, serverName)
	var err error
	m.power, err = m.first.StdinPipe()
	must(t, err)
	output, err := m.first.StdoutPipe()
	must(t, err)
	m.first.Stderr = m.first.Stdout
	must(t, m.first.Start())
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "up\n" {
		t.Fatalf("making the namespaces of %s: %s", m.name, line)
	}
	if m.lan == nil {
		m.run(t, `ip link add lan up type bridge && ip address add "$1/24" dev lan`, m.address)
		return
	}
	// The link of an earlier boot may not have gone yet, so each has a new name.
	pid, port := fmt.Sprint(m.first.Process.Pid), fmt.Sprint("to", m.first.Process.Pid)
	cluster.Run(t, exec.Command("nsenter", m.lan.namespace("net", "net"), "ip", "link", "add", port, "mtu", fmt.Sprint(lanMTU), "master", "lan", "up",
		"type", "veth", "peer", "eth0", "mtu", fmt.Sprint(lanMTU), "address", fmt.Sprintf("02:00:00:00:00:%02s", m.address[strings.LastIndex(m.address, ".")+1:]), "netns", pid))
	m.run(t, `ip address add "$1/24" dev eth0 && ip link set eth0 up && ip route add default via "$2"`, m.address, m.lan.address)
	m.startEngine(t)
}

// cutPower kills every process at once, and loses every link, mount and rule.
func (m *machine) cutPower() {
	_ = m.power.Close()
	for _, process := range []*exec.Cmd{m.engine, m.first} {
		if process != nil {
			_ = process.Wait() // Each has been killed.
		}
	}
	m.engine = nil
}

func (m *machine) cgroup() string { return fmt.Sprintf("wherry-hosts-%d-%s", os.Getpid(), m.name) }

func (m *machine) startEngine(t *testing.T) {
	t.Helper()
	m.engine = m.command(context.Background(), `exec dockerd --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "/$1" --live-restore="$3" >>"$2/engine.log" 2>&1`,
		m.cgroup(), m.disk, fmt.Sprint(m.liveRestore))
	must(t, m.engine.Start())
	until(t, "the engine of "+m.name+" answers", func() error { return m.check(t, "docker version") })
}

// stopEngine does what `systemctl stop docker` does.
func (m *machine) stopEngine(t *testing.T) {
	t.Helper()
	m.run(t, `kill "$(cat /run/docker.pid)"`)
	must(t, m.engine.Wait())
	m.engine = nil
}

func (m *machine) removeCgroups() {
	ofVersion1, _ := filepath.Glob("/sys/fs/cgroup/*/" + m.cgroup())
	var folders []string
	for _, root := range append(ofVersion1, "/sys/fs/cgroup/"+m.cgroup()) {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				folders = append(folders, path)
			}
			return err
		})
	}
	for _, folder := range slices.Backward(folders) {
		_ = os.Remove(folder) // An empty one that stays does no harm.
	}
}

func (m *machine) namespace(flag, file string) string {
	return fmt.Sprintf("--%s=/proc/%d/ns/%s", flag, m.first.Process.Pid, file)
}

// command prepares a shell script to run on the machine, in the checkout.
func (m *machine) command(ctx context.Context, script string, args ...string) *exec.Cmd {
	checkout, _ := filepath.Abs("../..")
	command := exec.CommandContext(ctx, "nsenter", slices.Concat([]string{
		m.namespace("net", "net"), m.namespace("mount", "mnt"), m.namespace("uts", "uts"), m.namespace("ipc", "ipc"), m.namespace("pid", "pid_for_children"),
		"env", "--chdir", checkout, "sh", "-c", script, "-",
	}, args)...)
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "DOCKER_HOST=unix:///run/docker.sock", "KUBECACHEDIR=" + m.disk}, m.env...)
	command.WaitDelay = time.Second
	return command
}

func (m *machine) bounded(t *testing.T, script string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*cluster.Patience)
	t.Cleanup(cancel)
	return m.command(ctx, script, args...)
}

func (m *machine) run(t *testing.T, script string, args ...string) string {
	t.Helper()
	return cluster.Run(t, m.bounded(t, script, args...))
}

func (m *machine) try(t *testing.T, script string, args ...string) cluster.Result {
	t.Helper()
	return cluster.Try(t, m.bounded(t, script, args...))
}

// check returns an error unless a script succeeds and prints all the phrases.
func (m *machine) check(t *testing.T, script string, phrases ...string) error {
	t.Helper()
	result := m.try(t, script)
	if result.Code != 0 {
		return fmt.Errorf("on %s, `%.200s` ended with %d: %.2000s", m.name, script, result.Code, result.Output())
	}
	return cluster.Has(result.Output(), phrases...)
}

func (m *machine) expect(t *testing.T, script string, phrases ...string) {
	t.Helper()
	if err := m.check(t, script, phrases...); err != nil {
		t.Error(err)
	}
}

func (m *machine) await(t *testing.T, script string, phrases ...string) {
	t.Helper()
	until(t, script+" shows it", func() error { return m.check(t, script, phrases...) })
}

func (m *machine) expectRefusal(t *testing.T, script string, phrases ...string) {
	t.Helper()
	if result := m.try(t, script); result.Code == 0 || cluster.Has(result.Output(), phrases...) != nil {
		t.Errorf("on %s, `%.200s` should have failed with %q, but ended with %d: %s", m.name, script, phrases, result.Code, result.Output())
	}
}

// load copies images from the engine that the test was started with.
func (m *machine) load(t *testing.T, images ...string) {
	t.Helper()
	archive := filepath.Join(t.TempDir(), "images.tar")
	cluster.Run(t, exec.Command("docker", append([]string{"save", "--output", archive}, images...)...))
	m.run(t, `docker load --input "$1" && rm "$1"`, archive)
}

func until(t *testing.T, what string, condition func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 500*time.Millisecond, cluster.Patience, true, func(context.Context) (bool, error) {
		last = condition()
		return last == nil, nil
	}) != nil {
		t.Fatalf("gave up waiting until %s: %v", what, last)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
