package long

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/rest"

	"wherry.dev/wherry/e2e/cluster"
)

// upgrader agrees to whatever protocol it is asked for, and then echoes.
const upgrader = `while read -r name value && [ ${#name} -gt 1 ]; do [ "$name" = Upgrade: ] && to=$value; done
printf 'HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\n\r\n' "$to"; exec cat`

func TestStreamsOverWebSocketAndSPDY(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	image := "busybox:streams-" + project
	cluster.Run(t, command(t, "make", "offline-images", "STANDIN_TAG=streams-"+project))
	t.Cleanup(func() { docker(t, "rmi", "--force", image, "nginx:streams-"+project) })

	for protocol, upgrade := range map[string]string{"WebSocket": "websocket", "SPDY": "SPDY/3.1"} {
		t.Run(protocol, func(t *testing.T) {
			u, name := u.In(t), strings.ToLower(protocol)
			u.Env = []string{"KUBECTL_REMOTE_COMMAND_WEBSOCKETS=" + strconv.FormatBool(protocol == "WebSocket")}
			const brief = "terminationGracePeriodSeconds: 1"
			// On a busy host, a container that requests no CPU takes many seconds to start each process.
			const share = "\nresources: {requests: {cpu: 100m}}"
			u.Run(
				cluster.Pod{Name: name + "-shell", Image: image, Command: "[sh]", Container: "stdin: true\ntty: true" + share, Spec: brief},
				cluster.Pod{
					Name: name, Image: image, Command: "[nc, -ll, -p, '8080', -e, sh, -c, " + strconv.Quote(upgrader) + "]", Spec: brief,
					Container: "readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 30}" + share,
				})
			u.Deploy(cluster.Service(name))
			t.Run("exec", func(t *testing.T) { expectTerminal(t, u.In(t), "exec", "-it", name, "--", "sh") })
			t.Run("attach", func(t *testing.T) { expectTerminal(t, u.In(t), "attach", "-it", name+"-shell") })
			t.Run("cp", func(t *testing.T) { expectCopies(t, u.In(t), name) })
			t.Run("pod proxy", func(t *testing.T) { expectUpgrade(t, u.In(t), "pods/"+name+":8080", upgrade) })
			t.Run("Service proxy", func(t *testing.T) { expectUpgrade(t, u.In(t), "services/"+name+":80", upgrade) })
		})
	}
}

// expectTerminal runs kubectl on a terminal of its own, whose window changes size.
func expectTerminal(t *testing.T, u *cluster.User, args ...string) {
	window, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	u.Check(err)
	defer window.Close()
	u.Check(unix.IoctlSetPointerInt(int(window.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(window.Fd()), unix.TIOCGPTN)
	u.Check(err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	u.Check(err)
	resize := func(rows, columns uint16) {
		u.Check(unix.IoctlSetWinsize(int(window.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}))
	}
	resize(31, 97)
	kubectl := u.Command(args...)
	kubectl.Stdin, kubectl.Stdout, kubectl.Stderr = device, device, device
	kubectl.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	u.Check(kubectl.Start())
	u.Check(device.Close())

	screen := bufio.NewScanner(window)
	// The shell waits for the size itself, and its answer differs from the echo of what was typed.
	expectSize := func(size string) {
		fmt.Fprintf(window, "until [ \"$(stty size)\" = '%s' ]; do sleep 0.1; done; echo is-$(stty size)\n", size)
		var shown string
		for !strings.Contains(shown, "is-"+size) {
			if !screen.Scan() {
				t.Fatalf("the terminal never had the size %s:\n%s", size, shown)
			}
			shown += screen.Text() + "\n"
		}
	}
	expectSize("31 97")
	resize(52, 143)
	expectSize("52 143")
	fmt.Fprintln(window, "exit")
	u.Check(kubectl.Wait())
}

func expectCopies(t *testing.T, u *cluster.User, pod string) {
	there, back, content := t.TempDir(), t.TempDir(), make([]byte, 5<<20)
	rand.Read(content)
	file := filepath.Join("a folder", "data")
	u.Check(os.Mkdir(filepath.Join(there, "a folder"), 0o755))
	u.Check(os.WriteFile(filepath.Join(there, file), content, 0o644))
	u.Kubectl("cp", there, pod+":/copied")
	u.Kubectl("cp", pod+":/copied", back)
	returned, err := os.ReadFile(filepath.Join(back, file))
	u.Check(err)
	if string(returned) != string(content) {
		t.Errorf("%d bytes went, and %d others came back", len(content), len(returned))
	}
}

func expectUpgrade(t *testing.T, u *cluster.User, object, protocol string) {
	config, err := rest.TLSConfigFor(u.Config)
	u.Check(err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, u.Config.Host+"/api/v1/namespaces/"+u.Namespace+"/"+object+"/proxy/", nil)
	u.Check(err)
	request.Header = http.Header{"Authorization": {"Bearer " + u.Config.BearerToken}, "Connection": {"Upgrade"}, "Upgrade": {protocol}}
	response, err := (&http.Transport{TLSClientConfig: config}).RoundTrip(request)
	u.Check(err)
	defer response.Body.Close()
	conn, upgraded := response.Body.(io.ReadWriter)
	if !upgraded {
		body, _ := io.ReadAll(response.Body)
		t.Fatalf("the answer was %s: %s", response.Status, body)
	}
	echoes := bufio.NewReader(conn)
	for _, line := range []string{"there\n", "and back\n"} {
		fmt.Fprint(conn, line)
		if echo, err := echoes.ReadString('\n'); echo != line {
			t.Fatalf("sent %q, and got %q (%v)", line, echo, err)
		}
	}
}
