package recipe

import (
	"cmp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
)

func TestWhatAClaimLeadsTo(t *testing.T) {
	const docker, own = "csi: {driver: docker.wherry.dev, volumeHandle: h}", "claimRef: {uid: data}, "
	for _, c := range []struct {
		source, phase, volume string
		want                  External
	}{
		{volume: own + docker, want: External{Handle: "h", Owned: true}},
		{source: "persistentVolumeClaim: {claimName: web-v, readOnly: true}", volume: own + "hostPath: {path: /a}", want: External{Path: "/a", ReadOnly: true}},
		{volume: own + "local: {path: /a}", want: External{Path: "/a", Type: corev1.HostPathDirectory, Owned: true}},
		{source: "persistentVolumeClaim: {claimName: other}", want: External{Problem: `persistentvolumeclaim "other" not found`}},
		{source: "ephemeral: {}", volume: own + docker, want: External{Problem: "was not created for pod"}},
		{phase: "Pending", volume: own + docker, want: External{Problem: "PVC is not bound"}},
		{volume: "claimRef: {uid: other}, " + docker, want: External{Problem: "PVC is not bound"}},
		{volume: own + docker + ", nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}", want: External{Problem: "NodeAffinity check failed"}},
		{volume: own + "nfs: {}", want: External{Refusal: `cannot mount nfs (PersistentVolume "disk")`}},
		{volume: own + "csi: {driver: example.com}", want: External{Refusal: "the CSI driver example.com"}},
		{volume: own + "local: {path: /a}, volumeMode: Block", want: External{Refusal: "volumeMode Block"}},
	} {
		var s cache.State
		for _, object := range []cache.Object{
			parse[corev1.Node](t, "metadata: {name: one}"),
			parse[corev1.PersistentVolume](t, "{metadata: {name: disk}, spec: {"+c.volume+"}}"),
			parse[corev1.PersistentVolumeClaim](t, "{metadata: {namespace: shop, name: web-v, uid: data}, spec: {volumeName: disk}, status: {phase: "+cmp.Or(c.phase, "Bound")+"}}"),
		} {
			s.Set(cache.RefOf(object), object, cache.Stamp{})
		}
		got := Gather(&s, podWith(t, "nodeName: one, volumes: [{name: v, "+cmp.Or(c.source, "persistentVolumeClaim: {claimName: web-v}")+"}]")).External["v"]
		if c.want.Problem != "" && strings.Contains(got.Problem, c.want.Problem) || c.want.Refusal != "" && strings.Contains(got.Refusal, c.want.Refusal) {
			continue
		}
		if got != c.want {
			t.Errorf("%s with %s: got %+v, want %+v", c.source, c.volume, got, c.want)
		}
	}
}
