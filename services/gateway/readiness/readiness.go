// Package readiness knows when something has taken effect: an apply serves, a pod has been drained,
// the cluster is usable. It reads the objects, and the services' reports of how far they have acted.
package readiness

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/service"
)

// reportLife leaves room for one lost report. An older one may be about rules that went down with their node.
const reportLife = 2*client.ReportEvery + 5*time.Second

// Problem is one reason why something is not ready.
type Problem struct {
	// Object reads like "deployment.apps/hello".
	Object    string `json:"object"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
	Namespace string `json:"-"`
	// Final says that waiting will not help.
	Final bool `json:"-"`
}

// Monitor is safe for concurrent use.
type Monitor struct {
	// Heard, if set, is told of each report before anybody who waits for it.
	Heard func(identity string, revision int64)

	replica *replica.Replica

	mu       sync.Mutex
	reports  map[string]report
	reported service.Signal
}

type report struct {
	revision int64
	time     time.Time
}

// New returns a monitor that has had no reports.
func New(source *replica.Replica) *Monitor {
	return &Monitor{replica: source, reports: map[string]report{}}
}

// Report records that everything in a service's view, up to a revision, has taken effect.
func (m *Monitor) Report(identity string, revision int64) {
	if m.Heard != nil {
		m.Heard(identity, revision)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reports[identity] = report{revision, time.Now()}
	m.reported.Raise()
}

func (m *Monitor) reached(identity pki.Subject, revision int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.reports[identity.Name]
	return last.revision >= revision && time.Since(last.time) < reportLife
}

// check returns what is still in the way.
type check func(context.Context) ([]Problem, error)

// until repeats a check whenever its answer may have changed. It returns no problems, or those that
// there still were when ctx ended or one of them was final.
func (m *Monitor) until(ctx context.Context, look check) ([]Problem, error) {
	for {
		advanced, reported := m.replica.Advanced(), m.reported.Next()
		last := ctx.Err() != nil
		// A deadline that passes during the last look must not spoil it.
		problems, err := look(context.WithoutCancel(ctx))
		if err != nil || len(problems) == 0 || last || slices.ContainsFunc(problems, func(p Problem) bool { return p.Final }) {
			return problems, err
		}
		select {
		case <-advanced:
		case <-reported:
		case <-ctx.Done():
		}
	}
}

// proxied is a check that passes once look has, and every Ready node's proxy has followed the log
// as far as what look saw. Later changes to other Services do not move that goal.
func (m *Monitor) proxied(look check) check {
	var goal int64
	return func(ctx context.Context) ([]Problem, error) {
		if problems, err := look(ctx); err != nil || len(problems) > 0 {
			goal = 0
			return problems, err
		}
		if goal == 0 {
			goal = m.replica.LastChange(kinds.Service.Resource(), kinds.EndpointSlice.Resource(), kinds.Node.Resource(), kinds.NetworkPolicy.Resource())
		}
		return m.laggingProxies(ctx, goal)
	}
}

func (m *Monitor) laggingProxies(ctx context.Context, revision int64) (problems []Problem, err error) {
	nodes, err := replica.Select[*corev1.Node](ctx, m.replica, replica.Selection{Kind: kinds.Node})
	for _, node := range nodes {
		if nodeReady(node) && !m.reached(pki.Proxy(node.Name), revision) {
			problems = append(problems, Problem{
				Object: kinds.Node.Ref(node.Name), Reason: "ProxyBehind",
				Message: fmt.Sprintf("its proxy has not reported the endpoints of revision %d; see that it is running", revision),
			})
		}
	}
	return problems, err
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
