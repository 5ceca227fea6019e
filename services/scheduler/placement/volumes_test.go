package placement

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"wherry.dev/wherry/services/internal/cache"
)

const (
	usesData = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	onB      = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [b]}]}]}}"
	bound    = `metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: disk}`
)

// put stores an object that is some texts, each laid over those before.
func put[T any, P interface {
	*T
	cache.Object
}](t *testing.T, c *Cluster, texts ...string) {
	object := P(new(T))
	for _, text := range texts {
		parse(t, text, (*T)(object))
	}
	c.state.Set(cache.RefOf(object), object, cache.Stamp{})
}

func putStorage(t *testing.T, c *Cluster, class, volume string, claims map[string]string) {
	put[storagev1.StorageClass](t, c, "metadata: {name: late}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer", class)
	put[corev1.PersistentVolume](t, c, "metadata: {name: disk}, spec: {storageClassName: late, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}, status: {phase: Available}", volume)
	for name, claim := range claims {
		put[corev1.PersistentVolumeClaim](t, c, fmt.Sprintf(`metadata: {name: %s, namespace: default, uid: %[1]s},
			spec: {storageClassName: late, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, name), claim)
	}
}

// outcome reads like "b disk=data", or says why there is no node.
func outcome(c *Cluster, pod *Pod) string {
	node, err := c.Choose(pod)
	if err != nil {
		return strings.TrimPrefix(err.Error(), "0/2 nodes are available: ")
	}
	changed, ready := c.ChooseVolumes(pod, node)
	if !ready && len(changed) == 0 {
		return node + " waits"
	}
	for _, object := range changed {
		if volume, ok := object.(*corev1.PersistentVolume); ok {
			node += " " + volume.Name + "=" + volume.Spec.ClaimRef.Name
		} else {
			node += " " + object.GetName() + "@" + object.GetAnnotations()["volume.kubernetes.io/selected-node"]
		}
	}
	return node
}

func TestVolumes(t *testing.T) {
	const tooSmall, dynamic = "spec: {capacity: {storage: 1Mi}}", "provisioner: example.com/disks"
	zone := func(name string) string { return "metadata: {labels: {topology.kubernetes.io/zone: " + name + "}}" }
	for name, c := range map[string]struct{ a, b, class, volume, claim, want string }{
		"a bound volume's affinity": {claim: bound, volume: "spec: {" + onB + "}", want: "b"},
		"its node is tainted":       {claim: bound, volume: "spec: {" + onB + "}", b: tainted, want: "1 " + volumeElsewhere + ", 1 node(s) had untolerated taint(s)."},
		"its zones":                 {claim: bound, volume: zone("y__z"), a: zone("x"), b: zone("z"), want: "b"},
		"no node in its zone":       {claim: bound, volume: zone("z"), a: zone("x"), b: zone("x"), want: "2 " + otherZone + "."},
		"a cluster without zones":   {claim: bound, volume: zone("z"), want: "a"},
		"a volume that has gone":    {claim: bound, volume: "metadata: {name: other}", want: "2 " + volumeMissing + "."},
		"an immediate claim":        {class: "volumeBindingMode: Immediate", want: "pod has unbound immediate PersistentVolumeClaims."},
		"a claim being deleted":     {claim: `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`, want: `persistentvolumeclaim "data" is being deleted.`},
		"a matching volume":         {volume: "spec: {" + onB + "}", want: "b disk=data"},
		"none that is large enough": {volume: tooSmall, want: "2 " + volumeLacking + "."},
		"a provisioner":             {volume: tooSmall, class: dynamic, want: "a data@a"},
		"its topologies":            {volume: tooSmall, class: dynamic + ", allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [b]}]}]", want: "b data@b"},
		"a node already selected":   {class: dynamic, claim: "metadata: {annotations: {volume.kubernetes.io/selected-node: b}}", want: "b waits"},
		"a volume already promised": {class: dynamic, volume: "spec: {claimRef: {namespace: default, name: data, uid: data}, " + onB + "}", want: "b waits"},
	} {
		cluster := newCluster(t, c.a, c.b)
		putStorage(t, cluster, c.class, c.volume, map[string]string{"data": c.claim})
		if got := outcome(cluster, newPod(t, "new", usesData)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}

func TestOneBatchGivesAVolumeOnce(t *testing.T) {
	cluster := newCluster(t, "", "")
	putStorage(t, cluster, "", "spec: {"+onB+"}", map[string]string{"data": "", "more": ""})
	for _, c := range [][2]string{{"data", "b disk=data"}, {"data", "b waits"}, {"more", "2 " + volumeLacking + "."}} {
		if got := outcome(cluster, newPod(t, "new", strings.ReplaceAll(usesData, "data", c[0]))); got != c[1] {
			t.Errorf("a pod with the claim %s: got %s, want %s", c[0], got, c[1])
		}
	}
}

func TestOnlyOnePodHasAnExclusiveClaim(t *testing.T) {
	cluster := newCluster(t, "", "")
	putStorage(t, cluster, "", "", map[string]string{"data": strings.Replace(bound, "disk", "disk, accessModes: [ReadWriteOncePod]", 1)})
	cluster.Add(newPod(t, "first", usesData), "b")
	second := newPod(t, "second", usesData+", priority: 1")
	if got, want := outcome(cluster, second), "2 "+claimInUse+"."; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if preemption, _ := cluster.Preempt(second); preemption.Node != "b" || len(preemption.Victims) != 1 {
		t.Errorf("preemption gives %+v", preemption)
	}
}

func TestAnAffinitySelectsNamespacesByTheirLabels(t *testing.T) {
	cluster := newCluster(t, "", "")
	cluster.Add(newPod(t, "first", ""), "b")
	pod := newPod(t, "new", strings.Replace(together, "topologyKey", "namespaceSelector: {matchLabels: {team: shop}}, topologyKey", 1))
	pod.Labels = nil
	for team, want := range map[string]string{"shop": "b", "bank": "2 " + unattracted + "."} {
		put[corev1.Namespace](t, cluster, "metadata: {name: default, labels: {team: "+team+"}}")
		if got := outcome(cluster, pod); got != want {
			t.Errorf("with the team %s: got %s, want %s", team, got, want)
		}
	}
}
