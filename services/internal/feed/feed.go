// Package feed follows one view of the change log: in order, and with nothing missed or repeated.
//
// Intervals come over NATS, which may lose them. Whenever it has, or has gone quiet, the same
// intervals come over gRPC instead, so a subscriber works on while NATS is down.
package feed

import (
	"time"

	"golang.org/x/time/rate"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// The views that are shared by all who have the role.
const (
	// ControllerView has the kinds that controllers act on, and the metadata of all others.
	ControllerView = "controller"
	// SchedulerView has Pods, Nodes and the scheduler's Lease.
	SchedulerView = "scheduler"
	// ProxyView has Services, EndpointSlices, Nodes, NetworkPolicies and Ingresses with their classes
	// and certificates, and the labels, addresses and ports of namespaces and pods.
	ProxyView = "proxy"
	// PortsView is for agents. It has Services, Nodes, Ingresses with their classes, and the
	// addresses and ports of the pods that have a hostPort.
	PortsView = "ports"
	// NodeViewPrefix and a node's name make the view of its agent: the Node, its pods, and the
	// ConfigMaps and Secrets that those refer to.
	NodeViewPrefix = "node."
)

const (
	// Heartbeat is how soon a message with changes is followed by another, which shows if it was lost.
	Heartbeat = 2 * time.Second
	// restingHeartbeat is for a view in which nothing happens. Every message wakes three programs.
	restingHeartbeat = 10 * time.Second
	// drainingHeartbeat takes its place in the views that a pod's end waits for, so that their readers
	// notice a silent NATS before the pod's agent loses patience.
	drainingHeartbeat = 3 * time.Second
)

// SilenceAfter returns the longest that a gateway lets a view's subject stay silent after a message.
func SilenceAfter(view string, interval *wherryv1.Interval) time.Duration {
	switch {
	case len(interval.GetChanges()) > 0, interval.GetFetch():
		return Heartbeat
	case view == ControllerView, view == ProxyView:
		return drainingHeartbeat
	}
	return restingHeartbeat
}

// The windows of flow control between a service and a gateway. Left to find its own, gRPC answers each
// message with a ping.
const (
	StreamWindow     = 1 << 20
	ConnectionWindow = 8 << 20
)

// NewPace returns the limit on one stream's messages. An apply goes through without a wait. Under a steady
// flow of writes, those of 25 milliseconds share a message, since waking its readers costs as much as a write.
func NewPace() *rate.Limiter { return rate.NewLimiter(40, 100) }

// Sink receives a view. A cache is one.
type Sink interface {
	// Replace starts over from a snapshot.
	Replace(subscription *wherryv1.Subscription, objects []*wherryv1.Change) error
	// Apply takes the changes that lead from the previous revision to this one.
	Apply(revision int64, changes []*wherryv1.Change) error
}
