package gate

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const addressVariable = "GATE_ADDRESS"

// With addressVariable set, the test's program is a gate.
func TestMain(m *testing.M) {
	if address := os.Getenv(addressVariable); address != "" {
		fmt.Println(Pass(address, os.Args[1:]))
		os.Exit(1)
	}
	m.Run()
}

func gateFor(t *testing.T, command ...string) (gate *exec.Cmd, address string) {
	gate, address = exec.CommandContext(t.Context(), os.Args[0], command...), Address+rand.Text()
	gate.Env = append(gate.Environ(), addressVariable+"="+address)
	return gate, address
}

func call(t *testing.T, address string) net.Conn {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		conn, err := net.Dial("unix", address)
		if err == nil {
			return conn
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestTheCommandTakesTheGatesPlaceOnlyWhenItIsTold(t *testing.T) {
	gate, address := gateFor(t, "sh", "-c", `echo $$ "$1" && ls -l /proc/$$/fd`, "sh", "two  words")
	var output bytes.Buffer
	gate.Stdout = &output
	if err := gate.Start(); err != nil {
		t.Fatal(err)
	}
	// Had this opened it, nothing would listen for the next call.
	silent := call(t, address).(*net.UnixConn)
	_ = silent.CloseWrite()
	_, _ = io.ReadAll(silent)

	conn := call(t, address)
	if _, err := conn.Write([]byte{1}); err != nil {
		t.Fatal(err)
	}
	if err := gate.Wait(); err != nil {
		t.Fatal(err, &output)
	}
	if got := output.String(); !strings.HasPrefix(got, fmt.Sprint(gate.Process.Pid, " two  words\n")) || strings.Contains(got, "socket:") {
		t.Errorf("want process %d with its argument and no socket, got %s", gate.Process.Pid, got)
	}
}

func TestAGateDoesNotWaitWithACommandThatCannotRun(t *testing.T) {
	for command, want := range map[string]string{"no-such-program": "not found in $PATH", "./gate.go": "permission denied"} {
		gate, _ := gateFor(t, command)
		if output, err := gate.Output(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s: want a failure with %q, got %v and %s", command, want, err, output)
		}
	}
}
