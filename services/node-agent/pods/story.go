package pods

import (
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// logStatus gives the steps of a pod's start and end their outcome in the log.
func logStatus(log *slog.Logger, status corev1.PodStatus) {
	ready := slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	log.Info("report status", "phase", status.Phase, "ready", ready, "address", status.PodIP)
}
