package probe

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/plan"
)

// firstVerdict plays a probe against an application that answers from a given moment.
func firstVerdict(probe corev1.Probe, eager bool, answersAfter time.Duration) (passed bool, at time.Duration, failures int) {
	start := time.Unix(0, 0)
	p := newPace(&probe, eager, start)
	for now := start; ; {
		passed = now.Sub(start) >= answersAfter
		counted, decided, next := p.take(passed, now, now)
		if counted && !passed {
			failures++
		}
		if decided {
			return passed, now.Sub(start), failures
		}
		now = next
	}
}

func TestEarlyTriesFindAnApplicationSoonAndCostItNothing(t *testing.T) {
	probe := corev1.Probe{PeriodSeconds: 10, SuccessThreshold: 1, FailureThreshold: 3}
	for _, after := range []time.Duration{0, 30 * time.Millisecond, time.Second, 9 * time.Second} {
		if passed, at, failures := firstVerdict(probe, true, after); !passed || failures > 0 || at > after+max(after/4, leastNetworkPause) {
			t.Errorf("answering after %s: passed %t at %s with %d failures", after, passed, at, failures)
		}
	}
	for _, eager := range []bool{true, false} {
		if passed, at, failures := firstVerdict(probe, eager, time.Hour); passed || at != 30*time.Second || failures != 3 {
			t.Errorf("never answering, eager %t: passed %t at %s with %d failures", eager, passed, at, failures)
		}
	}
	probe.SuccessThreshold = 2
	if _, at, _ := firstVerdict(probe, true, 0); at != 10*time.Second {
		t.Errorf("two successes took %s, want a period", at)
	}
}

func TestAnEngineThatRunsNoCommandFailsNoProbe(t *testing.T) {
	healthy := plan.Health{Started: true, Ready: true}
	for fault, want := range map[error]plan.Health{engine.ErrNotRun: healthy, context.DeadlineExceeded: {Started: true, Failed: "liveness"}} {
		synctest.Test(t, func(t *testing.T) {
			probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{}}, PeriodSeconds: 1, SuccessThreshold: 1, FailureThreshold: 3}
			watch := &Watch{Health: healthy, Changed: func(plan.Health) {}, Unhealthy: func(string) {}, Target: Target{
				Container: corev1.Container{LivenessProbe: probe, ReadinessProbe: probe},
				Run:       func(context.Context, []string, io.Writer) (int, error) { return 0, fault },
			}}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if watch.Follow(ctx); watch.Health != want {
				t.Errorf("after a minute of %q: got %+v, want %+v", fault, watch.Health, want)
			}
		})
	}
}

func TestCheck(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/broken", http.StatusFound)
		case r.URL.Path == "/away":
			http.Redirect(w, r, "http://localhost:1/", http.StatusFound)
		case r.URL.RequestURI() != "/ok?a=b" || r.Host != "shop" || r.UserAgent() != userAgent:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	target := Target{
		Address: "127.0.0.1",
		Container: corev1.Container{
			Name: "app", Env: []corev1.EnvVar{{Name: "A", Value: "1"}},
			Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: int32(netip.MustParseAddrPort(server.Listener.Addr().String()).Port())}},
		},
		Run: func(_ context.Context, command []string, output io.Writer) (int, error) {
			_, err := io.WriteString(output, command[0]+"\n")
			return 1, err
		},
	}
	get := func(path string) corev1.ProbeHandler {
		return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{
			Scheme: corev1.URISchemeHTTP, Path: path, Port: intstr.FromString("web"), HTTPHeaders: []corev1.HTTPHeader{{Name: "host", Value: "shop"}},
		}}
	}
	for handler, want := range map[corev1.ProbeHandler]string{
		get("ok?a=b"): "", get("/away"): "", get("/moved"): "HTTP probe failed with statuscode: 503",
		{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("web")}}:  "",
		{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("none")}}: `container app has no port named "none"`,
		{Exec: &corev1.ExecAction{Command: []string{"said $(A)"}}}:            "said 1",
	} {
		var got string
		if err := target.Check(t.Context(), &corev1.Probe{ProbeHandler: handler, TimeoutSeconds: 60}); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%v: got %q, want %q", handler.String(), got, want)
		}
	}
}
