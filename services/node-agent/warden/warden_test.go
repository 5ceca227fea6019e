package warden

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/node-agent/capacity"
	"wherry.dev/wherry/services/node-agent/volumes"
)

const mebibyte = 1 << 20

func parse[T any](t *testing.T, format string, args ...any) *T {
	t.Helper()
	var object T
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

func TestAdmission(t *testing.T) {
	node := parse[corev1.Node](t, `{metadata: {labels: {zone: a}}, status: {allocatable: {cpu: 1, memory: 1Gi, pods: 2, example.com/gpu: 0}}}`)
	resident := parse[corev1.Pod](t, `spec: {containers: [{resources: {requests: {cpu: 600m}}, ports: [{hostPort: 80, protocol: TCP, hostIP: 10.0.0.1}]}]}`)
	memory, disk := corev1.NodeMemoryPressure, corev1.NodeDiskPressure
	const bestEffort = "status: {qosClass: BestEffort}\n"
	for _, c := range []struct {
		pod       string
		residents int
		pressure  corev1.NodeConditionType
		want      string
	}{
		{`spec: {containers: [{resources: {requests: {cpu: 400m, memory: 1Gi, example.com/licence: 1}}}]}`, 1, "", ""},
		{`spec: {initContainers: [{resources: {requests: {cpu: 401m}}}]}`, 1, "", "OutOfcpu Pod was rejected: Node didn't have enough resource: cpu, requested: 401, used: 600, capacity: 1000"},
		{`spec: {overhead: {memory: 2Gi}}`, 0, "", "OutOfmemory"},
		{`spec: {containers: [{resources: {requests: {example.com/gpu: 1}}}]}`, 0, "", "OutOfexample.com/gpu"},
		{`{}`, 2, "", "OutOfpods"},
		{`metadata: {annotations: {kubernetes.io/config.mirror: x}}`, 2, disk, ""},
		{`spec: {nodeSelector: {zone: b}}`, 0, "", "NodeAffinity"},
		{`spec: {containers: [{ports: [{hostPort: 80, protocol: TCP}]}]}`, 1, "", "NodePorts"},
		{`spec: {containers: [{ports: [{hostPort: 80, protocol: UDP}, {hostPort: 80, protocol: TCP, hostIP: 10.0.0.2}]}]}`, 1, "", ""},
		{bestEffort, 0, memory, "Evicted Pod was rejected: The node had condition: [MemoryPressure]."},
		{bestEffort + `spec: {tolerations: [{operator: Exists}]}`, 0, memory, ""},
		{`status: {qosClass: Burstable}`, 0, memory, ""},
		{`status: {qosClass: Guaranteed}`, 0, disk, "Evicted"},
		{`spec: {priority: 2000000000}`, 0, disk, ""},
	} {
		pressures := slices.DeleteFunc([]corev1.NodeConditionType{c.pressure}, func(p corev1.NodeConditionType) bool { return p == "" })
		got := admit(parse[corev1.Pod](t, "%s", c.pod), node, slices.Repeat([]*corev1.Pod{resident}, c.residents), pressures)
		if got.Stands() != (c.want != "") || !strings.HasPrefix(got.Reason+" "+got.Message, c.want) {
			t.Errorf("%s: got %+v, want %q", c.pod, got, c.want)
		}
		if again := Recorded(got.Over(corev1.PodStatus{})); again != got {
			t.Errorf("%s: after a restart the verdict is %+v", c.pod, again)
		}
	}
	node.Spec.Taints = []corev1.Taint{{Key: "closed", Effect: corev1.TaintEffectNoExecute}}
	if got := admit(&corev1.Pod{}, node, nil, nil); got.Reason != "TaintToleration" {
		t.Errorf("on a tainted node, got %+v", got)
	}
}

func TestTheOrderOfEviction(t *testing.T) {
	pod := func(name, class string, priority, request, uses int64) tenant {
		return tenant{uses: uses * mebibyte, Pod: parse[corev1.Pod](t,
			`{metadata: {name: %s}, spec: {priority: %d, containers: [{resources: {requests: {memory: %dMi}}}]}, status: {qosClass: %s}}`, name, priority, request, class)}
	}
	tenants := []tenant{
		pod("guaranteed", "Guaranteed", 0, 500, 499), pod("critical", "BestEffort", 2e9, 0, 900), pod("modest", "Burstable", 0, 100, 50),
		pod("valued", "BestEffort", 10, 0, 300), pod("greedy", "Burstable", 0, 10, 200), pod("small", "BestEffort", 0, 0, 5),
		pod("large", "BestEffort", 0, 0, 50), pod("pending", "BestEffort", 0, 0, 0),
	}
	var order []string
	for {
		next, _ := victim(shortage{name: capacity.Memory, ours: true}, tenants)
		if next == nil {
			break
		}
		order, tenants = append(order, next.Name), slices.DeleteFunc(tenants, func(t tenant) bool { return t.Pod == next })
	}
	if got, want := strings.Join(order, " "), "large small greedy valued modest guaranteed"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhoIsBlamedForAShortage(t *testing.T) {
	for name, c := range map[string]struct {
		size               string
		hostLeft, podsHold int64
		short, evicts      bool
	}{
		"a laptop with a gigabyte left": {"", 1024, 5000, false, false},
		"a disk that others filled":     {"", 10, 200, true, false},
		"a disk that pods filled":       {"", 10, 300, true, true},
		"within the node's size":        {"ephemeral-storage=1Gi", 9000, 768, false, false},
		"beyond the node's size":        {"ephemeral-storage=1Gi", 9000, 769, true, true},
		"a size on a full host":         {"ephemeral-storage=1Gi", 10, 300, true, true},
	} {
		node, err := capacity.New(capacity.Amounts{capacity.Disk: 500 << 30}, c.size, "")
		if err != nil {
			t.Fatal(err)
		}
		tenants := []tenant{{Pod: &corev1.Pod{}, uses: c.podsHold * mebibyte}}
		short, found := findShortage(capacity.Disk, node, capacity.Amounts{capacity.Disk: c.hostLeft * mebibyte}, tenants)
		if _, verdict := victim(short, tenants); found != c.short || verdict.Stands() != c.evicts {
			t.Errorf("%s: found %+v, and the verdict is %+v", name, short, verdict)
		}
	}
}

func TestTheNextEvictionWaitsUntilTheLastVictimsFilesAreGone(t *testing.T) {
	files := volumes.Store{Disk: volumes.Folder{Here: t.TempDir()}, Memory: volumes.Folder{Here: t.TempDir()}}
	if err := os.Mkdir(files.Disk.Join("victim").Here, 0o700); err != nil {
		t.Fatal(err)
	}
	p := &patrol{Warden: &Warden{Files: files}, name: capacity.Disk, lastVictim: "victim", evictedAt: time.Now()}
	if !p.awaitsRelief(nil) {
		t.Error("another pod would be evicted for space that is being freed")
	}
	if err := files.Remove("victim"); err != nil || p.awaitsRelief(nil) {
		t.Errorf("a victim that has gone holds up the next eviction (%v)", err)
	}
}

func TestDiskUsageFollowsNoLinkAndCountsAFileOnce(t *testing.T) {
	volume, outside := t.TempDir(), t.TempDir()
	content := []byte(strings.Repeat("x", mebibyte))
	for _, err := range []error{
		os.WriteFile(filepath.Join(outside, "file"), content, 0o600), os.Symlink(outside, filepath.Join(volume, "way-out")),
		os.WriteFile(filepath.Join(volume, "file"), content, 0o600), os.Link(filepath.Join(volume, "file"), filepath.Join(volume, "twin")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got := diskUsage(t.Context(), volume); got < mebibyte || got >= 2*mebibyte {
		t.Errorf("got %d bytes, want a mebibyte", got)
	}
}
