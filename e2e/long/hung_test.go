package long

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// stallingEngine relays to the Docker engine, except for the calls that it is told to sit on.
type stallingEngine struct {
	socket string
	// marks are parts of a call's URL, each with whether a call has been caught by it.
	marks    sync.Map
	released chan struct{}
}

func newStallingEngine(t *testing.T, u *cluster.User) *stallingEngine {
	e := &stallingEngine{socket: filepath.Join(t.TempDir(), "engine"), released: make(chan struct{})}
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "docker"})
	relay.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", cmp.Or(os.Getenv("WHERRY_DOCKER_SOCKET"), "/var/run/docker.sock"))
	}}
	relay.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for mark := range e.marks.Range {
			if strings.Contains(r.URL.String(), mark.(string)) {
				e.marks.Store(mark, true)
				select {
				case <-e.released:
				case <-t.Context().Done():
				}
			}
		}
		relay.ServeHTTP(w, r)
	}))
	u.Check(server.Listener.Close())
	var err error
	server.Listener, err = net.Listen("unix", e.socket)
	u.Check(err)
	server.Start()
	t.Cleanup(server.Close)
	return e
}

// stall runs cause, and waits until a call with the mark hangs.
func (e *stallingEngine) stall(u *cluster.User, mark string, cause func()) {
	e.marks.Store(mark, false)
	cause()
	u.Until("a call hangs", func() error {
		caught, _ := e.marks.Load(mark)
		return cluster.Unless(caught == true, "none has had %s", mark)
	})
}

func TestAHungEngineCallDelaysNoOtherPod(t *testing.T) {
	u := newUser(t)
	engine := newStallingEngine(t, u)
	resettle(t, u, "WHERRY_DOCKER_SOCKET="+engine.socket)
	u.Run(cluster.Pod{Name: "undying", Spec: onNode2}, cluster.Pod{Name: "unseen", Spec: onNode2})
	id := func(pod string) string { return strings.TrimPrefix(cluster.App(u.Pod(pod)).ContainerID, "docker://") }

	engine.stall(u, "_unborn_", func() { u.Apply(cluster.Pod{Name: "unborn", Spec: onNode2}.Manifest()) })
	engine.stall(u, id("undying")+"/kill", func() { u.Kubectl("delete", "pod", "undying", "--wait=false") })
	engine.stall(u, id("unseen")+"/json", func() { docker(t, "kill", id("unseen")) })

	u.Run(cluster.Pod{Name: "other", Spec: onNode2})
	docker(t, "kill", id("other"))
	u.AwaitPod("other", "has recovered", cluster.HasRecovered)
	u.AwaitOutput("logs other", "serving as other")
	u.Kubectl("delete", "pod", "other")
	u.AwaitOutput("get node node-2", "node-2 Ready")
	if cluster.IsReady(u.Pod("unborn")) || cluster.HasRecovered(u.Pod("unseen")) || cluster.HasEnded(u.Pod("undying")) {
		t.Errorf("a call did not hang:\n%s", u.Kubectl("get", "pods"))
	}

	close(engine.released)
	u.AwaitPod("unborn", "is ready", cluster.IsReady)
	u.AwaitPod("unseen", "has recovered", cluster.HasRecovered)
	u.AwaitOutput("get pod undying", "NotFound")
}
