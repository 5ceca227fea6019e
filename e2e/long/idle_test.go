package long

import (
	"slices"
	"strings"
	"testing"
	"time"

	"wherry.dev/wherry/e2e/cluster"
)

func TestAnIdleClusterWritesNothingButLeases(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Deployment("web", 1), cluster.Service("web"), cluster.Job("once", "echo"),
		cluster.Workload("StatefulSet", "db", "replicas: 1"), cluster.Workload("DaemonSet", "agent"),
		"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}",
		`{apiVersion: batch/v1, kind: CronJob, metadata: {name: rare}, spec: {schedule: "0 0 29 2 *", jobTemplate: {spec: `+cluster.JobSpec("rare", "echo")+`}}}`)
	resources := slices.DeleteFunc(strings.Fields(u.Kubectl("api-resources", "--verbs=watch", "-o", "name")), func(name string) bool {
		return name == "leases.coordination.k8s.io"
	})
	versions := func() []string {
		return strings.Split(u.Kubectl("get", strings.Join(resources, ","), "--all-namespaces", "-o",
			`jsonpath={range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name} {.metadata.resourceVersion}{"\n"}{end}`), "\n")
	}
	var before []string
	u.Until("the last Events have been written", func() error {
		last := before
		before = versions()
		return cluster.Unless(slices.Equal(last, before), "objects still change")
	})

	// Every periodic task of every service comes round within a minute.
	time.Sleep(65 * time.Second)
	if written := slices.DeleteFunc(versions(), func(line string) bool { return slices.Contains(before, line) }); len(written) > 0 {
		t.Errorf("these were written: %q", written)
	}
}
