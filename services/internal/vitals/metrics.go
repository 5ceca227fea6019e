package vitals

import (
	"context"
	"log/slog"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// Buckets are those of every histogram of durations. They are few, because each is a series.
var Buckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, 1, 5}

var (
	snapshots = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "wherry_feed_snapshots_total", Help: "How often a view was loaded whole.",
	}, []string{"view"})
	calls = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "wherry_call_duration_seconds", Help: "How long a service waited for the gateway to answer a call.", Buckets: Buckets,
	}, []string{"method", "code"})
)

// MeasureCall is a grpc.UnaryClientInterceptor.
func MeasureCall(ctx context.Context, method string, request, answer any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	began := time.Now()
	err := invoke(ctx, method, request, answer, conn, options...)
	calls.WithLabelValues(path.Base(method), status.Code(err).String()).Observe(time.Since(began).Seconds())
	return err
}

// gather encodes the default registry, which also has Go's collector and the process'.
func gather() (encoded [][]byte) {
	families, err := prometheus.DefaultGatherer.Gather()
	if err != nil {
		slog.Warn("some metrics could not be gathered", "error", err)
	}
	for _, family := range families {
		if data, err := proto.Marshal(family); err == nil {
			encoded = append(encoded, data)
		}
	}
	return encoded
}
