package replicaset

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	firstRest = time.Second
	lastRest  = 5 * time.Minute
	// A rejection counts for this long.
	grudge = time.Hour
)

// restAfterRejections is how much longer to wait before replacing pods that their node turned away.
// A template with a nodeName would otherwise make failed pods as fast as they can be stored.
func restAfterRejections(owned []*corev1.Pod, now time.Time) time.Duration {
	var count int
	var latest time.Time
	for _, pod := range owned {
		created := pod.CreationTimestamp.Time
		if pod.Status.Phase == corev1.PodFailed && strings.HasPrefix(pod.Status.Message, "Pod was rejected") && now.Sub(created) < grudge {
			if count++; created.After(latest) {
				latest = created
			}
		}
	}
	if count == 0 {
		return 0
	}
	return latest.Add(min(firstRest<<min(count-1, 16), lastRest)).Sub(now)
}
