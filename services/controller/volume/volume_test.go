package volume

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

const (
	large    = "spec: {capacity: {storage: 5Gi}}"
	small    = "spec: {capacity: {storage: 1Mi}}"
	forData  = "spec: {claimRef: {namespace: default, name: data}}"
	namesOne = "spec: {volumeName: one}"
	ofClass  = "spec: {storageClassName: own}"
	late     = "volumeBindingMode: WaitForFirstConsumer"
	usesData = "persistentVolumeClaim: {claimName: data}"
)

func TestWhichVolumeAClaimGets(t *testing.T) {
	const none = "FailedBinding: no persistent volumes available"
	for name, c := range map[string]struct{ claim, one, two, want, event string }{
		"the smallest":           {one: large, want: "two"},
		"the fewest modes":       {one: "spec: {accessModes: [ReadWriteOnce, ReadWriteMany]}", two: large, want: "two"},
		"one kept for it":        {two: "spec: {claimRef: {namespace: default, name: data}, capacity: {storage: 5Gi}}", want: "two"},
		"not another's":          {one: "spec: {claimRef: {namespace: default, name: other}}", two: small, event: none},
		"by selector":            {claim: "spec: {selector: {matchLabels: {a: b}}}", one: small, two: "metadata: {labels: {a: b}}", want: "two"},
		"a bad selector":         {claim: "spec: {selector: {matchExpressions: [{key: a, operator: Near}]}}", event: "FailedBinding"},
		"of its class":           {claim: "spec: {storageClassName: manual}", two: "spec: {storageClassName: manual}", want: "two"},
		"no such mode":           {claim: "spec: {accessModes: [ReadWriteMany]}", event: none},
		"no block volume":        {claim: "spec: {volumeMode: Block}", event: none},
		"no such class":          {claim: "spec: {storageClassName: gold}", event: `ProvisioningFailed: storageclass.storage.k8s.io "gold" not found`},
		"the scheduler's choice": {claim: ofClass, one: ofClass, event: "WaitForFirstConsumer"},
		"kept despite that":      {claim: ofClass, one: forData, want: "one"},
		"by name":                {claim: namesOne, one: large, want: "one"},
		"by name, too small":     {claim: namesOne, one: small, event: `VolumeMismatch: Cannot bind to requested volume "one": requested PV is too small`},
		"by name, another class": {claim: namesOne, one: ofClass, event: "VolumeMismatch"},
		"by name, another's":     {claim: namesOne, one: "spec: {claimRef: {namespace: default, name: other}}", event: `FailedBinding: volume "one" already bound`},
		"each naming the other":  {claim: namesOne, one: forData, want: "one"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.class("own", late)
			s.volume("one", c.one)
			s.volume("two", c.two)
			s.settle()
			claim := s.claim("data", c.claim)
			s.settle()
			claim = plantest.Current(s.World, claim)
			if bound := claim.Status.Phase == corev1.ClaimBound; bound != (c.want != "") || bound && claim.Spec.VolumeName != c.want {
				t.Fatalf("the claim is %s with %q, want %q", claim.Status.Phase, claim.Spec.VolumeName, c.want)
			}
			if c.want == "" {
				s.expectEvent(c.event)
				return
			}
			volume, _ := cache.PersistentVolumes.Get(s.State, "", c.want)
			chosen := metav1.HasAnnotation(claim.ObjectMeta, claims.BoundByController)
			if volume.Spec.ClaimRef.UID != claim.UID || differ(claim.Status.Capacity, volume.Spec.Capacity) || chosen != (c.claim != namesOne) {
				t.Errorf("the binding is %v and %v", claim, volume)
			}
		})
	}
}

func TestAClaimIsLostWithItsVolumeAndFoundAgain(t *testing.T) {
	s := newScene(t)
	s.claim("data")
	volume := s.volume("one")
	s.expect("claim data Bound one", "volume one Bound data")
	s.delete(volume)
	s.expect("claim data Bound one", "volume one Bound data")
	s.Remove(cache.RefOf(volume))
	s.expect("claim data Lost one")
	s.expectEvent("ClaimLost")
	s.volume("one")
	s.claim("thief", namesOne, `metadata: {annotations: {pv.kubernetes.io/bind-completed: "yes"}}`)
	s.expect("claim data Bound one", "claim thief Lost one", "volume one Bound data")
	s.expectEvent("ClaimMisbound")
}

func TestWhatBecomesOfAReleasedVolume(t *testing.T) {
	for spec, want := range map[string]string{
		"persistentVolumeReclaimPolicy: Retain":                                      "Released",
		"persistentVolumeReclaimPolicy: Delete, hostPath: {path: /data}":             "Failed",
		"persistentVolumeReclaimPolicy: Recycle":                                     "Failed",
		"persistentVolumeReclaimPolicy: Delete, csi: {driver: a.b, volumeHandle: h}": "Released",
	} {
		s := newScene(t)
		claim, volume := s.claim("data"), s.volume("one", "spec: {"+spec+"}")
		s.settle()
		s.Remove(cache.RefOf(claim))
		s.claim("data")
		s.expect("claim data Pending", "volume one "+want+" data")
		plantest.Edit(s.World, volume, func(v *corev1.PersistentVolume) { v.Spec.ClaimRef = nil })
		s.expect("claim data Bound one", "volume one Bound data")
	}
}

func TestADockerVolumeLastsFromTheFirstPodToTheEndOfItsClaim(t *testing.T) {
	s := newScene(t)
	claim := s.claim("data")
	s.expect("claim data Pending")
	s.class("own", late+`, metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}`)
	s.expect("claim data Pending")
	s.expectEvent("WaitForFirstConsumer")

	choose := func(node string) {
		plantest.Edit(s.World, claim, func(c *corev1.PersistentVolumeClaim) {
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, claims.SelectedNode, node)
		})
		s.Settle()
	}
	if choose("gone"); metav1.HasAnnotation(plantest.Current(s.World, claim).ObjectMeta, claims.SelectedNode) {
		t.Fatal("the scheduler was not asked to choose again")
	}
	choose("b")
	volume := cache.PersistentVolumes.All(s.State)[0]
	if errand := dockervolume.ErrandOf(volume); errand.Node != "b" || plantest.Current(s.World, claim).Spec.VolumeName != "" {
		t.Fatalf("the errand is %+v, and the claim should wait for it", errand)
	}
	s.node("b", "main", false)
	s.expect("claim data Bound new", "volume new Bound data")
	s.expectEvent("ProvisioningSucceeded")

	plantest.Edit(s.World, claim, func(c *corev1.PersistentVolumeClaim) {
		c.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("2Gi")
	})
	if s.settle(); plantest.Current(s.World, claim).Status.Capacity.Storage().String() != "2Gi" {
		t.Error("the claim has not grown")
	}

	pod := s.pod("db", "a", usesData)
	s.delete(volume)
	s.delete(claim)
	s.expect("claim data Bound new", "volume new Bound data")
	s.node("a", "main", false)
	s.node("c", "other", true)
	s.Remove(cache.RefOf(pod))
	s.expect("volume new Released data")
	s.expectDisks(1)
	s.node("b", "main", true)
	s.expect()
	s.expectDisks(0)
}

func TestRetainKeepsTheDataEvenAtTheLastMoment(t *testing.T) {
	s := newScene(t)
	s.class("own", "")
	claim := s.claim("data", ofClass)
	s.expect("claim data Bound new", "volume new Bound data")
	s.delete(claim)
	s.Settle()
	plantest.Edit(s.World, cache.PersistentVolumes.All(s.State)[0], func(v *corev1.PersistentVolume) {
		v.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	})
	s.expect()
	s.expectDisks(1)
}

func TestWhatIsNotProvisioned(t *testing.T) {
	const failed = `ProvisioningFailed: failed to provision volume with StorageClass "own": `
	for _, c := range [][3]string{
		{"", "spec: {volumeMode: Block}", failed + "a Docker volume cannot have"},
		{"", "spec: {dataSource: {kind: PersistentVolumeClaim, name: other}}", failed + "a Docker volume cannot be filled"},
		{"", "spec: {selector: {}}", failed + "a claim with a selector"},
		{"parameters: {type: ssd}", "", failed + "docker.wherry.dev takes no"},
		{"allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [x]}]}]", "", failed + "no node"},
		{"provisioner: kubernetes.io/no-provisioner", "", "ProvisioningFailed: no volume plugin"},
		{"provisioner: example.com/disks", "", "ExternalProvisioning"},
	} {
		s := newScene(t)
		class, claim := s.class("own", c[0]), s.claim("data", ofClass, c[1])
		s.expect("claim data Pending")
		s.expectEvent(c[2])
		if got := plantest.Current(s.World, claim).Annotations[claims.Provisioner]; c[2] == "ExternalProvisioning" && got != class.Provisioner {
			t.Errorf("the claim waits for the provisioner %q", got)
		}
	}
}

func TestAnEphemeralVolumeGetsAClaimOfItsPod(t *testing.T) {
	const ephemeral = "ephemeral: {volumeClaimTemplate: {metadata: {labels: {a: b}}, spec: {resources: {requests: {storage: 1Gi}}}}}"
	s := newScene(t)
	foreign, pod := s.claim("db-v"), s.pod("db", "", ephemeral)
	s.settle()
	s.expectEvent("FailedBinding: ephemeral volume v: PVC default/db-v was not created for pod")
	s.delete(foreign)
	s.settle()
	if claim := plantest.Current(s.World, foreign); claim == nil || !metav1.IsControlledBy(claim, pod) || claim.Labels["a"] != "b" {
		t.Errorf("the claim is %v", claim)
	}
}

func TestAttachmentsFollowPods(t *testing.T) {
	s := newScene(t)
	expect := func(want ...string) {
		t.Helper()
		s.settle()
		var got []string
		for _, a := range cache.VolumeAttachments.All(s.State) {
			got = append(got, fmt.Sprintf("%.4s %s", a.Name, a.Spec.NodeName))
		}
		plantest.Expect(t, "the attachments", got, want...)
	}
	put[storagev1.VolumeAttachment](s, "metadata: {name: mine}, spec: {nodeName: c, source: {persistentVolumeName: one}}")
	s.claim("data")
	s.volume("one", "spec: {csi: {driver: example.com, volumeHandle: h}}")
	first := s.pod("first", "a", usesData)
	s.pod("second", "b", usesData)
	expect("csi- a", "mine c")
	s.expectEvent("FailedAttachVolume: Multi-Attach error")
	s.Exit(first, 0)
	expect("csi- b", "mine c")
	put[storagev1.CSIDriver](s, "metadata: {name: example.com}, spec: {attachRequired: false}")
	expect("mine c")
}
