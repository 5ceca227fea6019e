package streams

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// Exec runs a command in one of a pod's containers, over WebSocket or SPDY. If it returns an
// error, that is a Kubernetes status error and nothing has been written.
func (h *Hub) Exec(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) error {
	exec := channelsOf(r.URL.Query())
	exec.Command = r.URL.Query()["command"]
	switch {
	case len(exec.GetCommand()) == 0:
		return badRequest("you must specify at least one command for the container")
	case !utf8.ValidString(strings.Join(exec.GetCommand(), " ")):
		return badRequest("the command %q is not valid UTF-8", exec.GetCommand())
	}
	return h.converse(w, r, pod, exec, &wherryv1.ListenResponse{Call: &wherryv1.ListenResponse_Exec{Exec: exec}})
}

// Attach joins the process of one of a pod's containers, and is otherwise like Exec.
func (h *Hub) Attach(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) error {
	channels := channelsOf(r.URL.Query())
	return h.converse(w, r, pod, channels, &wherryv1.ListenResponse{Call: &wherryv1.ListenResponse_Attach{Attach: channels}})
}

func (h *Hub) converse(w http.ResponseWriter, r *http.Request, pod *corev1.Pod, channels *wherryv1.Exec, request *wherryv1.ListenResponse) error {
	if !channels.GetStdin() && !channels.GetStdout() && !channels.GetStderr() {
		return badRequest("you must specify at least 1 of stdin, stdout, stderr")
	}
	container, err := chooseContainer(pod, r.URL.Query().Get("container"))
	if err != nil {
		return err
	}
	node := pod.Spec.NodeName
	switch {
	case node == "":
		return badRequest("pod %s does not have a host assigned", pod.Name)
	case statusOf(pod, container).State.Running == nil:
		return apierrors.NewInternalError(fmt.Errorf("container not found (%q): it is not running", container))
	case !h.Connected(node):
		return notConnected(node)
	}
	open, err := chooseProtocol(r)
	if err != nil {
		return err
	}

	// Upgrade before calling the agent. A client whose upgrade fails tries another protocol, and
	// the command would run twice.
	user := newUpgrade(r.Context(), w)
	defer user.release()
	session := open(user, r, channels)
	if session == nil {
		return nil
	}
	request.PodUid, request.Container = string(pod.UID), container
	outcome := h.run(user.ctx, node, session, request)
	_ = json.NewEncoder(session.status).Encode(outcome) // It fails only if nobody is left to tell.
	user.finish(session.end)
	return nil
}

func channelsOf(query url.Values) *wherryv1.Exec {
	tty := flag(query, "tty")
	// A terminal has only one output.
	return &wherryv1.Exec{Stdin: flag(query, "stdin"), Stdout: flag(query, "stdout"), Stderr: flag(query, "stderr") && !tty, Tty: tty}
}

// run relays between a session and the agent until the command ends, and says how it did.
func (h *Hub) run(ctx context.Context, node string, s *session, request *wherryv1.ListenResponse) metav1.Status {
	ctx, end := context.WithCancel(ctx)
	defer end()
	stream, err := h.dial(ctx, node, request)
	input, channels := &input{stream: stream}, cmp.Or(request.GetExec(), request.GetAttach())
	if channels.GetStdin() {
		go input.copyStdin(s.stdin)
	}
	if channels.GetTty() {
		go input.copyResizes(s.resize)
	}
	if err != nil {
		return failure(err)
	}
	for {
		frame, err := stream.Recv()
		if err != nil {
			return failure(unreachable(node, "went away while the command ran"))
		}
		switch frame := frame.GetFrame().(type) {
		case *wherryv1.CarryRequest_Stdout:
			_, err = s.stdout.Write(frame.Stdout)
		case *wherryv1.CarryRequest_Stderr:
			_, err = s.stderr.Write(frame.Stderr)
		case *wherryv1.CarryRequest_Result:
			return outcomeOf(frame.Result)
		}
		if err != nil {
			return failure(fmt.Errorf("sending the command's output: %w", err))
		}
	}
}

func outcomeOf(result *wherryv1.Result) metav1.Status {
	if result.GetError() != "" {
		return failure(errors.New("error executing command in container: " + result.GetError()))
	}
	if result.GetExitCode() == 0 {
		return metav1.Status{Status: metav1.StatusSuccess}
	}
	code := strconv.Itoa(int(result.GetExitCode()))
	return metav1.Status{
		Status:  metav1.StatusFailure,
		Reason:  remotecommand.NonZeroExitCodeReason,
		Message: "command terminated with non-zero exit code: " + code,
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: remotecommand.ExitCodeCauseType, Message: code}}},
	}
}

func failure(err error) metav1.Status {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.Status()
	}
	return apierrors.NewInternalError(err).Status()
}

// input passes on what the user sends. Once the agent takes no more, it reads on and discards:
// the channels share one connection, and one that is not read would block them all.
type input struct {
	mu     sync.Mutex
	stream carrier
}

func (in *input) send(frame *wherryv1.CarryResponse) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.stream != nil && in.stream.Send(frame) != nil {
		in.stream = nil
	}
}

func (in *input) copyStdin(stdin io.Reader) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := stdin.Read(buffer)
		if n > 0 {
			in.send(&wherryv1.CarryResponse{Frame: &wherryv1.CarryResponse_Stdin{Stdin: slices.Clone(buffer[:n])}})
		}
		if err != nil {
			in.send(&wherryv1.CarryResponse{Frame: &wherryv1.CarryResponse_CloseStdin{CloseStdin: true}})
			return
		}
	}
}

func (in *input) copyResizes(sizes io.Reader) {
	// A size takes some thirty bytes. The allowance keeps one endless value out of memory.
	const allowance = 4 << 10
	limited := &io.LimitedReader{R: sizes}
	for decoder := json.NewDecoder(limited); ; {
		limited.N = allowance
		var size struct{ Width, Height uint16 }
		if decoder.Decode(&size) != nil {
			_, _ = io.Copy(io.Discard, sizes)
			return
		}
		in.send(&wherryv1.CarryResponse{Frame: &wherryv1.CarryResponse_Resize{
			Resize: &wherryv1.TerminalSize{Width: uint32(size.Width), Height: uint32(size.Height)},
		}})
	}
}
