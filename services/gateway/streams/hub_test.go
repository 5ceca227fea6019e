package streams_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/streams"
	"wherry.dev/wherry/services/internal/pki"
)

// gateway is a hub behind real HTTPS and gRPC, which serves /log and /exec for one pod.
type gateway struct {
	*testing.T
	hub       *streams.Hub
	https     *httptest.Server
	authority *pki.Authority
	address   string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func runningPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "uid-1"},
		Spec:       corev1.PodSpec{NodeName: "node-1", Containers: []corev1.Container{{Name: "app"}}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{Name: "app", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}},
	}
}

func newGateway(t *testing.T, pod *corev1.Pod) *gateway {
	g := &gateway{T: t, hub: streams.NewHub(), authority: must(pki.NewAuthority())}
	server := grpc.NewServer(grpc.Creds(g.credentials(pki.Subject{Name: "gateway", Hosts: []string{"127.0.0.1"}})))
	wherryv1.RegisterStreamServiceServer(server, g.hub)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	g.address = listener.Addr().String()
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	g.https = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serve := g.hub.Logs
		if r.URL.Path == "/exec" {
			serve = g.hub.Exec
		}
		if refusal, ok := errors.AsType[*apierrors.StatusError](serve(w, r, pod)); ok {
			w.WriteHeader(int(refusal.ErrStatus.Code))
			_ = json.NewEncoder(w).Encode(refusal.ErrStatus)
		}
	}))
	t.Cleanup(g.https.Close)
	return g
}

func (g *gateway) credentials(subject pki.Subject) credentials.TransportCredentials {
	pair, roots := must(g.authority.Issue(subject)), x509.NewCertPool()
	roots.AppendCertsFromPEM(g.authority.Cert)
	return credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{must(tls.X509KeyPair(pair.Cert, pair.Key))},
		RootCAs:      roots,
		ClientCAs:    roots,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	})
}

func (g *gateway) dial(subject pki.Subject) wherryv1.StreamServiceClient {
	conn := must(grpc.NewClient(g.address, grpc.WithTransportCredentials(g.credentials(subject))))
	g.Cleanup(func() { _ = conn.Close() })
	return wherryv1.NewStreamServiceClient(conn)
}

func (g *gateway) listen(ctx context.Context, agent wherryv1.StreamServiceClient) wherryv1.StreamService_ListenClient {
	changed := g.hub.Changed()
	calls := must(agent.Listen(ctx, &wherryv1.ListenRequest{}))
	<-changed
	return calls
}

// answer is the agent's end of one call.
type answer struct {
	wherryv1.StreamService_CarryClient
	call  *wherryv1.ListenResponse
	crash context.CancelFunc
}

func pickUp(ctx context.Context, agent wherryv1.StreamServiceClient, call *wherryv1.ListenResponse) answer {
	ctx, crash := context.WithCancel(ctx)
	a := answer{must(agent.Carry(ctx)), call, crash}
	_ = a.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_CallId{CallId: call.GetCallId()}})
	return a
}

func (a answer) start() {
	_ = a.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_Started{Started: true}})
}

func (a answer) stdout(data []byte) {
	_ = a.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_Stdout{Stdout: data}})
}

func (a answer) stderr(data []byte) {
	_ = a.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_Stderr{Stderr: data}})
}

func (a answer) finish(code int32, problem string) {
	_ = a.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_Result{Result: &wherryv1.Result{ExitCode: code, Error: problem}}})
}

func (a answer) awaitEnd() {
	for {
		if _, err := a.Recv(); err != nil {
			return
		}
	}
}

// agent connects node-1's agent, which answers one call with serve. The channel is closed when
// the gateway has ended that call.
func (g *gateway) agent(serve func(answer)) <-chan struct{} {
	agent, ended := g.dial(pki.Agent("node-1")), make(chan struct{})
	calls := g.listen(g.Context(), agent)
	go func() {
		defer close(ended)
		if call, err := calls.Recv(); err == nil {
			a := pickUp(g.Context(), agent, call)
			serve(a)
			a.awaitEnd()
		}
	}()
	return ended
}

func TestTheNewestConnectionOfAnAgentCounts(t *testing.T) {
	g := newGateway(t, runningPod())
	agent := g.dial(pki.Agent("node-1"))
	old := g.listen(t.Context(), agent)
	ctx, leave := context.WithCancel(t.Context())
	g.listen(ctx, agent)
	if _, err := old.Recv(); status.Code(err) != codes.Aborted {
		t.Errorf("the old connection ended with %v", err)
	}
	if !g.hub.Connected("node-1") || g.hub.Connected("node-2") {
		t.Error("node-1, and no other, should be connected")
	}
	changed := g.hub.Changed()
	leave()
	<-changed
	if g.hub.Connected("node-1") {
		t.Error("node-1 is connected after its agent left")
	}
}

func TestOnlyTheNodesOwnAgentAnswers(t *testing.T) {
	g := newGateway(t, runningPod())
	if _, err := must(g.dial(pki.Proxy("node-1")).Listen(t.Context(), &wherryv1.ListenRequest{})).Recv(); status.Code(err) != codes.PermissionDenied {
		t.Errorf("a proxy listened: %v", err)
	}
	own, other := g.dial(pki.Agent("node-1")), g.dial(pki.Agent("node-2"))
	calls := g.listen(t.Context(), own)
	go func() {
		call := must(calls.Recv())
		if _, err := pickUp(t.Context(), other, call).Recv(); status.Code(err) != codes.NotFound {
			t.Errorf("node-2 answered node-1's call: %v", err)
		}
		a := pickUp(t.Context(), own, call)
		a.start()
		a.stdout([]byte("mine"))
		a.finish(0, "")
	}()
	if _, body := g.get("/log"); body != "mine" {
		t.Errorf("log = %q", body)
	}
}
