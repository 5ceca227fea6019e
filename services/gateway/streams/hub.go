// Package streams is the gateway's side of logs, exec, attach and connections to pods. Each becomes a
// call on the connection that a node's agent holds open, and the agent answers it with a stream of its own.
//
// Nothing is queued on the way: a slow reader at either end slows the writer at the other.
package streams

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/service"
)

// answerTimeout ends the wait for an agent that is connected but takes no calls.
const answerTimeout = 30 * time.Second

// carrier is the stream with which an agent answers one call.
type carrier = wherryv1.StreamService_CarryServer

// Hub matches users' requests with the agents that can answer them.
type Hub struct {
	wherryv1.UnimplementedStreamServiceServer

	changed service.Signal

	mu        sync.Mutex
	listeners map[string]*listener
	ringing   map[callKey]call
}

// listener is one agent's open Listen.
type listener struct {
	calls  chan *wherryv1.ListenResponse
	gone   <-chan struct{}
	hangUp context.CancelFunc
}

// callKey includes the node, so that no other node's agent can find the call.
type callKey struct{ node, id string }

// call is a request that no agent has answered yet.
type call struct {
	answer chan<- carrier
	ended  <-chan struct{}
}

// NewHub returns a hub to which no agent is connected.
func NewHub() *Hub {
	return &Hub{listeners: map[string]*listener{}, ringing: map[callKey]call{}}
}

// Connected reports whether a node's agent is listening for calls.
func (h *Hub) Connected(node string) bool { return h.listener(node) != nil }

// Changed returns a channel that is closed when an agent next connects or leaves.
func (h *Hub) Changed() <-chan struct{} { return h.changed.Next() }

func (h *Hub) listener(node string) *listener {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.listeners[node]
}

// Listen hands an agent the calls for its node. The newest connection wins, because an agent may
// be back before its old connection is seen to be dead.
func (h *Hub) Listen(_ *wherryv1.ListenRequest, stream wherryv1.StreamService_ListenServer) error {
	node, err := callingNode(stream.Context())
	if err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(stream.Context())
	defer hangUp()
	own := &listener{calls: make(chan *wherryv1.ListenResponse), gone: ctx.Done(), hangUp: hangUp}
	h.connect(node, own)
	defer h.disconnect(node, own)
	for {
		select {
		case request := <-own.calls:
			if err := stream.Send(request); err != nil {
				return err
			}
		case <-ctx.Done():
			return status.Errorf(codes.Aborted, "a newer connection takes the calls for node %s", node)
		}
	}
}

func (h *Hub) connect(node string, l *listener) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if old := h.listeners[node]; old != nil {
		old.hangUp()
	}
	h.listeners[node] = l
	h.changed.Raise()
}

func (h *Hub) disconnect(node string, l *listener) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listeners[node] == l {
		delete(h.listeners, node)
		h.changed.Raise()
	}
}

// Carry lends an agent's stream to the request that it answers, until that request ends.
func (h *Hub) Carry(stream carrier) error {
	node, err := callingNode(stream.Context())
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	c, ok := h.take(callKey{node, first.GetCallId()})
	if !ok {
		return status.Errorf(codes.NotFound, "no call %q is waiting for node %s", first.GetCallId(), node)
	}
	c.answer <- stream
	select {
	case <-c.ended:
	case <-stream.Context().Done():
	}
	return nil
}

func (h *Hub) take(key callKey) (call, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c, ok := h.ringing[key]
	delete(h.ringing, key)
	return c, ok
}

// dial makes a call to a node's agent. The stream that it returns lasts until ctx ends.
func (h *Hub) dial(ctx context.Context, node string, request *wherryv1.ListenResponse) (carrier, error) {
	l := h.listener(node)
	if l == nil {
		return nil, notConnected(node)
	}
	request.CallId = rand.Text()
	key, answer := callKey{node, request.GetCallId()}, make(chan carrier, 1)
	h.mu.Lock()
	h.ringing[key] = call{answer: answer, ended: ctx.Done()}
	h.mu.Unlock()
	defer h.take(key)

	timeout := time.After(answerTimeout)
	for calls := l.calls; ; {
		select {
		case calls <- request:
			calls = nil
		case stream := <-answer:
			return stream, nil
		case <-l.gone:
			return nil, notConnected(node)
		case <-timeout:
			return nil, unreachable(node, fmt.Sprintf("did not answer within %s", answerTimeout))
		case <-ctx.Done():
			return nil, unreachable(node, "had not answered when the request ended")
		}
	}
}

func notConnected(node string) error { return unreachable(node, "is not connected") }

func unreachable(node, how string) error {
	return apierrors.NewInternalError(fmt.Errorf("error dialing backend: the agent of node %s %s; check that it is running, and its log", node, how))
}

func callingNode(ctx context.Context) (string, error) {
	caller, _ := pki.Caller(ctx)
	node, ok := caller.AgentOf()
	if !ok {
		return "", status.Error(codes.PermissionDenied, "only a node's agent may carry streams")
	}
	return node, nil
}
