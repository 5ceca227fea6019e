package streams_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
)

type execFunc func(ctx context.Context, query string, options remotecommand.StreamOptions) error

// eachProtocol runs a test once for every way in which clients connect.
func eachProtocol(t *testing.T, test func(*gateway, execFunc)) {
	for _, protocol := range []string{"spdy", "v5.channel.k8s.io", "v4.channel.k8s.io"} {
		t.Run(protocol, func(t *testing.T) {
			g := newGateway(t, runningPod())
			config := &rest.Config{Host: g.https.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
			test(g, func(ctx context.Context, query string, options remotecommand.StreamOptions) error {
				target := g.https.URL + "/exec?" + query
				if protocol == "spdy" {
					return must(remotecommand.NewSPDYExecutor(config, http.MethodPost, must(url.Parse(target)))).StreamWithContext(ctx, options)
				}
				return must(remotecommand.NewWebSocketExecutorForProtocols(config, http.MethodGet, target, protocol)).StreamWithContext(ctx, options)
			})
		})
	}
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return exit.Code
	}
	return -1
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestStdinIsCarriedAndClosed(t *testing.T) {
	input := noise(2 << 20)
	eachProtocol(t, func(g *gateway, run execFunc) {
		canClose := !strings.Contains(g.Name(), "v4")
		g.agent(func(a answer) {
			if command := a.call.GetExec().GetCommand(); !slices.Equal(command, []string{"cat", "a b"}) {
				g.Errorf("command = %q", command)
			}
			a.start()
			for echoed := 0; canClose || echoed < len(input); {
				frame := must(a.Recv())
				if frame.GetCloseStdin() {
					break
				}
				a.stdout(frame.GetStdin())
				echoed += len(frame.GetStdin())
			}
			a.stderr([]byte("done"))
			a.finish(0, "")
		})
		var stdout, stderr bytes.Buffer
		err := run(g.Context(), "command=cat&command=a+b&stdin=true&stdout=true&stderr=true",
			remotecommand.StreamOptions{Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr})
		if err != nil || !bytes.Equal(stdout.Bytes(), input) || stderr.String() != "done" {
			g.Errorf("error %v, %d of %d bytes, stderr %q", err, stdout.Len(), len(input), &stderr)
		}
	})
}

// heldWriter takes the last part of its input only once it is let go.
type heldWriter struct {
	taken bytes.Buffer
	free  int
	letGo <-chan struct{}
}

func (w *heldWriter) Write(p []byte) (int, error) {
	if w.taken.Len() >= w.free {
		<-w.letGo
	}
	return w.taken.Write(p)
}

// The reader is still behind when the command ends, and the client goes on sending. If the gateway
// closed its socket then, the reset would destroy the rest of the output.
func TestASlowReaderGetsEveryByteAndThenTheExitCode(t *testing.T) {
	output := noise(50 << 20)
	eachProtocol(t, func(g *gateway, run execFunc) {
		ended := g.agent(func(a answer) {
			go func() {
				a.start()
				for chunk := range slices.Chunk(output, 32<<10) {
					a.stdout(chunk)
				}
				a.finish(7, "")
			}()
		})
		stdout := &heldWriter{free: len(output) - 64<<10, letGo: ended}
		err := run(g.Context(), "command=cat&stdin=true&stdout=true", remotecommand.StreamOptions{Stdin: rand.NewChaCha8([32]byte{}), Stdout: stdout})
		if exitCode(err) != 7 || !bytes.Equal(stdout.taken.Bytes(), output) {
			g.Errorf("error %v, %d of %d bytes", err, stdout.taken.Len(), len(output))
		}
	})
}

type sizes chan *remotecommand.TerminalSize

func (s sizes) Next() *remotecommand.TerminalSize { return <-s }

func TestATerminalIsResized(t *testing.T) {
	eachProtocol(t, func(g *gateway, run execFunc) {
		g.agent(func(a answer) {
			a.start()
			for range 2 {
				size := must(a.Recv()).GetResize()
				a.stdout(fmt.Appendf(nil, "%dx%d ", size.GetWidth(), size.GetHeight()))
			}
			a.finish(0, "")
		})
		queue := make(sizes, 2)
		queue <- &remotecommand.TerminalSize{Width: 80, Height: 24}
		queue <- &remotecommand.TerminalSize{Width: 120, Height: 40}
		close(queue)
		var stdout bytes.Buffer
		err := run(g.Context(), "command=sh&stdout=true&stderr=true&tty=true", remotecommand.StreamOptions{Stdout: &stdout, Tty: true, TerminalSizeQueue: queue})
		if err != nil || stdout.String() != "80x24 120x40 " {
			g.Errorf("error %v, output %q", err, &stdout)
		}
	})
}

// A client sends its first size and what was typed ahead as soon as it is connected, and never again.
func TestWhatIsSentBeforeTheProcessStartsArrives(t *testing.T) {
	eachProtocol(t, func(g *gateway, run execFunc) {
		g.agent(func(a answer) {
			var typed, size string
			for typed == "" || size == "" {
				frame := must(a.Recv())
				if typed += string(frame.GetStdin()); frame.GetResize() != nil {
					size = fmt.Sprintf("%dx%d", frame.GetResize().GetWidth(), frame.GetResize().GetHeight())
				}
			}
			a.start()
			a.stdout([]byte(size + " " + typed))
			a.finish(0, "")
		})
		queue := make(sizes, 1)
		queue <- &remotecommand.TerminalSize{Width: 97, Height: 31}
		close(queue)
		var stdout bytes.Buffer
		err := run(g.Context(), "command=sh&stdin=true&stdout=true&tty=true",
			remotecommand.StreamOptions{Stdin: strings.NewReader("q"), Stdout: &stdout, Tty: true, TerminalSizeQueue: queue})
		if err != nil || stdout.String() != "97x31 q" {
			g.Errorf("error %v, output %q", err, &stdout)
		}
	})
}

func TestAFailureIsNeverASuccess(t *testing.T) {
	for says, serve := range map[string]func(answer){
		"executable file not found": func(a answer) { a.finish(0, "executable file not found") },
		"went away": func(a answer) {
			a.start()
			_, _ = a.Recv() // The end of stdin, or a byte of it, shows that the call is through.
			a.crash()
		},
	} {
		eachProtocol(t, func(g *gateway, run execFunc) {
			g.agent(serve)
			err := run(g.Context(), "command=x&stdin=true&stdout=true", remotecommand.StreamOptions{Stdin: strings.NewReader("x"), Stdout: io.Discard})
			if err == nil || !strings.Contains(err.Error(), says) {
				g.Errorf("error = %v, want %q", err, says)
			}
		})
	}
}

func TestTheCallEndsWhenTheUserLeaves(t *testing.T) {
	eachProtocol(t, func(g *gateway, run execFunc) {
		ctx, leave := context.WithCancel(g.Context())
		ended := g.agent(func(a answer) {
			a.start()
			leave()
		})
		if err := run(ctx, "command=sleep&stdout=true", remotecommand.StreamOptions{Stdout: io.Discard}); !errors.Is(err, context.Canceled) {
			g.Errorf("error = %v", err)
		}
		<-ended
	})
}

func TestExecWithoutAnUpgradeRunsNothing(t *testing.T) {
	g := newGateway(t, runningPod())
	g.agent(func(answer) { t.Error("the agent was called") })
	if code, body := g.get("/exec?command=ls&stdout=true"); code != http.StatusBadRequest || !strings.Contains(body, "Upgrade request required") {
		t.Errorf("got %d %s", code, body)
	}
}
