package census

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/proto"

	"wherry.dev/wherry/services/internal/health"
)

// Metrics returns those of every service, each labelled with its component and replica.
func (c *Census) Metrics(ctx context.Context) prometheus.Gatherer {
	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		// Gatherers merges the families, and leaves out a series that does not fit the others.
		var all prometheus.Gatherers
		for _, found := range c.take(ctx, true) {
			all = append(all, found)
		}
		return all.Gather()
	})
}

func label(name, value string) *dto.LabelPair { return &dto.LabelPair{Name: &name, Value: &value} }

func gauge(name, help string, value float64, labels ...*dto.LabelPair) *dto.MetricFamily {
	return &dto.MetricFamily{Name: &name, Help: &help, Type: dto.MetricType_GAUGE.Enum(), Metric: []*dto.Metric{{Label: labels, Gauge: &dto.Gauge{Value: &value}}}}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Gather implements prometheus.Gatherer.
func (f finding) Gather() ([]*dto.MetricFamily, error) {
	families := []*dto.MetricFamily{gauge("wherry_up", "Whether the component answers.", oneIf(f.State != health.Down))}
	if f.Name == controller || f.Name == scheduler {
		families = append(families, gauge("wherry_leader", "Whether the replica leads.", oneIf(f.Leading)))
	}
	for view, lag := range f.Feeds {
		families = append(families,
			gauge("wherry_feed_lag_changes", "How many changes of a view have yet to be applied.", float64(lag.Changes), label("view", view)),
			gauge("wherry_feed_lag_seconds", "The age of the oldest change of a view that has yet to be applied.", lag.Seconds, label("view", view)))
	}
	for queue, depth := range f.Queues {
		families = append(families, gauge("wherry_queue_depth", "How many keys are waiting for a controller.", float64(depth), label("queue", queue)))
	}
	for _, encoded := range f.Metrics {
		// One that cannot be read must not cost the component its wherry_up.
		if family := (&dto.MetricFamily{}); proto.Unmarshal(encoded, family) == nil {
			families = append(families, family)
		}
	}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			metric.Label = append(metric.Label, label("component", f.Name), label("replica", f.Replica))
		}
	}
	return families, nil
}
