// Package census asks every service how it is, for /status and /metrics. A service answers the
// gateway that it is connected to, and the gateways ask each other over NATS. None of it needs Postgres.
package census

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/bus"
	"wherry.dev/wherry/services/gateway/views"
	"wherry.dev/wherry/services/internal/health"
)

const (
	// patience is how long a service or a server has to answer.
	patience = 2 * time.Second
	// missedFor is how long a replica that has vanished is listed. It may have been removed for good.
	missedFor = 5 * time.Minute
	// tolerableLag is well past what a refill after a silence of NATS takes.
	tolerableLag = 10 * time.Second
)

// The components' names.
const (
	gateway    = "gateway"
	controller = "controller"
	scheduler  = "scheduler"
	agent      = "node-agent"
	proxy      = "proxy"
)

// Census is safe for concurrent use.
type Census struct {
	wherryv1.UnimplementedVitalsServiceServer

	// Replica is this gateway's name.
	Replica string
	Views   *views.Views
	Bus     *bus.Bus
	// Servers check what the gateway relies on, by name.
	Servers map[string]func(context.Context) error
	// Nodes returns those that should have an agent and a proxy.
	Nodes func(context.Context) []string

	mu      sync.Mutex
	members map[identity]*member
	// peers has when each of the other gateways was last heard.
	peers map[string]time.Time
}

type identity struct{ component, replica string }

// finding is a component with its encoded metrics, if they were asked for.
type finding struct {
	health.Component
	Metrics [][]byte `json:"metrics,omitempty"`
}

func down(who identity, why string) finding {
	return finding{Component: health.Component{Name: who.component, Replica: who.replica, State: health.Down, Message: why}}
}

// Status returns how the cluster is.
func (c *Census) Status(ctx context.Context) health.Status {
	status := health.Status{Healthy: true}
	for _, found := range c.take(ctx, false) {
		status.Components = append(status.Components, found.Component)
		status.Healthy = status.Healthy && found.State == health.Healthy
	}
	return status
}

func (c *Census) take(ctx context.Context, metrics bool) []finding {
	var nodes []string
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	inquiries := []inquiry{
		func() []finding { return c.own(ctx, metrics) },
		func() []finding { nodes = c.Nodes(brief); return nil },
	}
	for _, peer := range c.knownPeers() {
		inquiries = append(inquiries, func() []finding { return c.askPeer(ctx, peer, metrics) })
	}
	for name, check := range c.Servers {
		inquiries = append(inquiries, func() []finding {
			if err := check(brief); brief.Err() != nil && err != nil {
				return []finding{down(identity{component: name}, silent)}
			} else if err != nil {
				return []finding{down(identity{component: name}, err.Error())}
			}
			return []finding{{Component: health.Component{Name: name, State: health.Healthy}}}
		})
	}
	found := together(inquiries)
	return complete(found, nodes)
}

type inquiry func() []finding

func together(inquiries []inquiry) []finding {
	answers := make([][]finding, len(inquiries))
	var asking sync.WaitGroup
	for i, inquire := range inquiries {
		asking.Go(func() { answers[i] = inquire() })
	}
	asking.Wait()
	return slices.Concat(answers...)
}

// complete adds what should be there and is not, and puts the findings in order. Of a replica that
// has moved between gateways, the better news counts.
func complete(found []finding, nodes []string) []finding {
	// Nobody misses the services of a node that has been removed.
	found = slices.DeleteFunc(found, func(f finding) bool {
		return (f.Name == agent || f.Name == proxy) && f.State == health.Down && !slices.Contains(nodes, f.Replica)
	})
	for _, name := range []string{controller, scheduler} {
		if !slices.ContainsFunc(found, func(f finding) bool { return f.Name == name }) {
			found = append(found, down(identity{component: name}, "no replica is connected"))
		}
	}
	for _, node := range nodes {
		found = append(found, down(identity{agent, node}, "it is not connected"), down(identity{proxy, node}, "it is not connected"))
	}
	components := []string{"postgres", "nats", gateway, controller, scheduler, agent, proxy}
	states := []health.State{health.Healthy, health.Lagging, health.Down}
	slices.SortStableFunc(found, func(a, b finding) int {
		return cmp.Or(slices.Index(components, a.Name)-slices.Index(components, b.Name),
			cmp.Compare(a.Replica, b.Replica), slices.Index(states, a.State)-slices.Index(states, b.State))
	})
	return slices.CompactFunc(found, func(a, b finding) bool { return a.Name == b.Name && a.Replica == b.Replica })
}
