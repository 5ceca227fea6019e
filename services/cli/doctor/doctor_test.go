package doctor

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/network"
)

func expect(t *testing.T, findings []Finding, want ...string) {
	t.Helper()
	if len(findings) != len(want) {
		t.Fatalf("got %v, want %q", findings, want)
	}
	for i, finding := range findings {
		for phrase := range strings.SplitSeq(want[i], "|") {
			if !strings.Contains(fmt.Sprint(finding), phrase) {
				t.Errorf("%v lacks %q", finding, phrase)
			}
		}
	}
}

func TestRangesCollideWithRoutesButNotWithTheDefaultOne(t *testing.T) {
	const table = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\tMTU\n" +
		"eth0\t00000000\t0101A8C0\t0003\t0\t0\t0\t00000000\t0\ntun0\t00000000\t00000000\t0003\t0\t0\t0\t00000080\t0\n"
	judge := func(route string) []Finding { return judgeRanges(network.Default, parseRoutes(table+route)) }
	expect(t, judge(""), "ranges ok", "ranges ok")
	expect(t, judge("tun0\t0007F40A\t0\t1\t0\t0\t0\t00FFFFFF\t0\n"), "problem|10.244.7.0/24, a route through tun0|WHERRY_POD_RANGE=10.200.0.0/16", "ranges ok")
	expect(t, judge("tun0\t0000000A\t0\t1\t0\t0\t0\t000000FF\t0\n"), "WHERRY_POD_RANGE=100.64.0.0/16", "WHERRY_SERVICE_RANGE=100.65.0.0/16")
}

func TestOnlyVolumesThatNoClaimOwnsAreReported(t *testing.T) {
	volume := func(handle string, phase corev1.PersistentVolumePhase, policy corev1.PersistentVolumeReclaimPolicy) (v corev1.PersistentVolume) {
		v.Name, v.Status.Phase, v.Spec.PersistentVolumeReclaimPolicy = "pv-"+handle, phase, policy
		v.Spec.CSI, v.Spec.ClaimRef = &corev1.CSIPersistentVolumeSource{Driver: dockervolume.Driver, VolumeHandle: handle}, &corev1.ObjectReference{}
		return v
	}
	volumes := []corev1.PersistentVolume{
		volume("bound", corev1.VolumeBound, "Delete"), volume("new", corev1.VolumePending, "Delete"),
		volume("going", corev1.VolumeReleased, "Delete"), volume("kept", corev1.VolumeReleased, "Retain"),
	}
	expect(t, judgeVolumes("c", []string{"c_bound", "c_new", "c_going"}, volumes), "volumes ok")
	expect(t, judgeVolumes("c", []string{"c_bound", "c_kept", "c_stray"}, volumes), "kubectl delete pv pv-kept && docker volume rm c_kept", "`docker volume rm c_stray`")
}

func TestDisksAndVersionsAreJudgedByTheirLimits(t *testing.T) {
	for free, want := range map[float64]Level{1 << 29: Problem, 5 << 30: Warning, 11 << 30: OK} {
		if got := judgeDisk(free, 100<<30); got != want {
			t.Errorf("%.0f bytes of 100 GiB: got %s, want %s", free, got, want)
		}
	}
	for release, want := range map[string]bool{"19.03.15": true, "20.9.1": true, "20.10.24+dfsg1": false, "v28.1.0": false, "dev": false} {
		if older(release, oldestEngine) != want {
			t.Errorf("%s: want older to be %t", release, want)
		}
	}
}
