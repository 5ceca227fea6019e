package store

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"wherry.dev/wherry/services/internal/vitals"
)

var (
	commitSeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "wherry_commit_duration_seconds", Help: "How long a transaction took to commit, with its wait for a batch.", Buckets: vitals.Buckets,
	})
	commitsWaiting = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "wherry_commit_queue_depth", Help: "How many transactions are waiting for the database.",
	})
)

func commitBegan() time.Time {
	commitsWaiting.Inc()
	return time.Now()
}

func commitEnded(began time.Time) {
	commitsWaiting.Dec()
	commitSeconds.Observe(time.Since(began).Seconds())
}
