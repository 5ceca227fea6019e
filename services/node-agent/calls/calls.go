// Package calls answers users' requests for logs, sessions, figures and connections to pods, over a
// connection that the agent opens to the gateway.
package calls

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/meter"
	"wherry.dev/wherry/services/node-agent/mirrors"
)

const reconnectPause = 200 * time.Millisecond

var podsByUID = cache.NewIndex(cache.Pods, func(pod *corev1.Pod) []string { return []string{string(pod.UID)} })

// podsByRun finds a static pod's mirror too.
var podsByRun = cache.NewIndex(cache.Pods, func(pod *corev1.Pod) []string { return []string{string(mirror.RunsAs(pod))} })

// Answerer takes the calls for one node.
type Answerer struct {
	gateway wherryv1.StreamServiceClient
	Driver  *docker.Driver
	View    *cache.Cache
	// Meter is for the node. PodMeter also knows the services, which do not count against its size.
	Meter, PodMeter *meter.Meter
	Mirrors         *mirrors.Keeper
	// Spool is a folder on disk for copies of volumes.
	Spool string
}

// Through takes one gateway's calls until ctx ends.
func (a Answerer) Through(ctx context.Context, gateway wherryv1.StreamServiceClient) {
	a.gateway = gateway
	for {
		calls, err := a.gateway.Listen(ctx, &wherryv1.ListenRequest{}, grpc.WaitForReady(true))
		for err == nil {
			var call *wherryv1.ListenResponse
			if call, err = calls.Recv(); err == nil {
				go a.answer(ctx, call)
			}
		}
		if !service.Pause(ctx, reconnectPause) {
			return
		}
		slog.Warn("lost the gateway's calls; listening again", "error", err)
	}
}

func (a Answerer) answer(ctx context.Context, call *wherryv1.ListenResponse) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	stream, err := a.gateway.Carry(ctx)
	if err == nil {
		err = stream.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_CallId{CallId: call.GetCallId()}})
	}
	if err != nil {
		slog.Warn("cannot answer a call", "error", err)
		return
	}
	l := line{stream, make(chan *wherryv1.CarryResponse)}
	go func() {
		l.listen(ctx)
		hangUp()
	}()

	code, err := a.serve(ctx, l, call)
	result := &wherryv1.Result{ExitCode: int32(code)}
	if err != nil {
		result.Error = strings.ToValidUTF8(err.Error(), "?")
	}
	if stream.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_Result{Result: result}}) != nil {
		return
	}
	// Hanging up before the gateway does would lose the output that it has yet to read.
	for range l.input {
	}
}

func (a Answerer) serve(ctx context.Context, l line, call *wherryv1.ListenResponse) (exitCode int, err error) {
	if answered, err := a.throughMirror(ctx, l, call); answered {
		return 0, err
	}
	if asked := call.GetCopyVolume(); asked != nil {
		return a.copyVolume(ctx, l, asked)
	}
	if call.GetDial() != nil {
		return 0, a.relay(ctx, l, call)
	}
	if asked := call.GetMeasure(); asked != nil {
		return 0, a.measure(ctx, l, asked)
	}
	if asked := call.GetInspect(); asked != nil {
		return 0, a.inspect(ctx, l, asked)
	}
	c, err := a.container(ctx, call)
	switch {
	case call.GetCall() == nil:
		return 0, errors.New("the node's agent is older than the gateway, and does not know this kind of call")
	case err != nil:
		return 0, err
	case call.GetLogs() != nil:
		return 0, a.logs(ctx, l, c, logOptions(call.GetLogs()))
	case c.State != engine.Running:
		return 0, fmt.Errorf("container %q is not running", c.Name)
	case call.GetAttach() != nil:
		return 0, a.attach(ctx, l, c, call.GetAttach())
	default:
		return a.exec(ctx, l, c, call.GetExec())
	}
}

// container returns the run that a call is about. It asks the engine, which a status can trail.
func (a Answerer) container(ctx context.Context, call *wherryv1.ListenResponse) (engine.Container, error) {
	found, err := a.Driver.Pod(ctx, types.UID(call.GetPodUid()))
	if err != nil {
		return engine.Container{}, err
	}
	runs := slices.DeleteFunc(found.Containers, func(c engine.Container) bool { return c.Name != call.GetContainer() || c.State == engine.Created })
	if n := len(runs); n > 0 && call.GetLogs().GetPrevious() && runs[n-1].ID != a.lastTerminated(call) {
		runs = runs[:n-1]
	}
	if len(runs) == 0 {
		return engine.Container{}, fmt.Errorf("container not found (%q)", call.GetContainer())
	}
	return runs[len(runs)-1], nil
}

// lastTerminated returns the ID of the run that the pod's status calls the previous one. While a
// container waits to run again, that is its latest.
func (a Answerer) lastTerminated(call *wherryv1.ListenResponse) (id string) {
	a.View.Read(func(s *cache.State) {
		for _, pod := range podsByRun.Lookup(s, call.GetPodUid()) {
			for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
				if end := status.LastTerminationState.Terminated; end != nil && status.Name == call.GetContainer() {
					id = strings.TrimPrefix(end.ContainerID, engine.IDPrefix)
				}
			}
		}
	})
	return id
}

func (a Answerer) logs(ctx context.Context, l line, c engine.Container, options docker.LogOptions) error {
	if err := l.accept(); err != nil {
		return err
	}
	if !options.Follow {
		a.Driver.AwaitOutput(ctx, c)
	}
	return a.Driver.Logs(ctx, c, options, l.stdout(true))
}

func (a Answerer) measure(ctx context.Context, l line, asked *wherryv1.Measure) error {
	gauge := a.PodMeter
	if asked.GetHost() {
		gauge = a.Meter
	}
	usage, err := gauge.Measure(ctx, asked)
	if err != nil {
		return err
	}
	return l.stream.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_Usage{Usage: usage}})
}

func (a Answerer) exec(ctx context.Context, l line, c engine.Container, asked *wherryv1.Exec) (int, error) {
	process, err := a.Driver.Exec(ctx, c.ID, asked.GetCommand(), asked.GetStdin(), asked.GetTty())
	if err != nil {
		return 0, err
	}
	go feed(ctx, l.input, process)
	// If this fails the call has ended, which Wait finds out while it tidies up.
	_ = l.accept()
	return process.Wait(ctx, l.stdout(asked.GetStdout()), l.stderr(asked.GetStderr()))
}

func (a Answerer) attach(ctx context.Context, l line, c engine.Container, asked *wherryv1.Exec) error {
	attachment, err := a.Driver.Attach(ctx, c, asked.GetStdin())
	if err != nil {
		return err
	}
	go feed(ctx, l.input, attachment)
	_ = l.accept() // As in exec.
	return attachment.Wait(ctx, l.stdout(asked.GetStdout()), l.stderr(asked.GetStderr()))
}

// console is the input of a process.
type console interface {
	io.Writer
	CloseStdin()
	Resize(ctx context.Context, width, height uint) error
}

// feed passes the user's input on. A process may end without reading it, so errors mean nothing.
func feed(ctx context.Context, input <-chan *wherryv1.CarryResponse, process console) {
	for message := range input {
		switch frame := message.GetFrame().(type) {
		case *wherryv1.CarryResponse_Stdin:
			_, _ = process.Write(frame.Stdin)
		case *wherryv1.CarryResponse_CloseStdin:
			process.CloseStdin()
		case *wherryv1.CarryResponse_Resize:
			_ = process.Resize(ctx, uint(frame.Resize.GetWidth()), uint(frame.Resize.GetHeight()))
		}
	}
}
