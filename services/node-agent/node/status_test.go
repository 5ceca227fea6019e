package node

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestStatusIsWrittenOnlyWhenItChanges(t *testing.T) {
	k, now := Keeper{Name: "node-1", Address: netip.MustParseAddr("172.18.0.2")}, time.Unix(1e9, 0)
	var stored *corev1.Node
	var measured vitals
	for _, step := range []struct {
		name   string
		change func()
		writes int
		ready  bool
	}{
		{"registration", func() {}, 1, false},
		{"a range of addresses", func() { stored.Spec.PodCIDR = "10.244.1.0/24" }, 2, true},
		{"a heartbeat", func() { now = now.Add(renewPeriod) }, 0, true},
		{"somebody's own resource", func() { stored.Status.Capacity["example.com/gpu"] = resource.MustParse("1") }, 1, true},
		{"taken for lost", func() { stored.Status.Conditions[3].Status = corev1.ConditionUnknown }, 2, true},
		{"pressure", func() { measured.pressures = []corev1.NodeConditionType{corev1.NodeDiskPressure} }, 2, true},
		{"an image", func() { measured.images = &[]corev1.ContainerImage{{Names: []string{"app:1"}}} }, 1, true},
		{"a silent engine", func() { measured.engine = errors.New("no answer") }, 2, false},
	} {
		step.change()
		writes := k.plan(stored, measured, now)
		if len(writes) > 0 {
			stored = writes[0].Object.(*corev1.Node)
		}
		if len(writes) != step.writes || Ready(stored) != step.ready || len(k.plan(stored, measured, now)) > 0 {
			t.Fatalf("%s: wrote %v and left %+v", step.name, writes, stored.Status.Conditions)
		}
	}
}
