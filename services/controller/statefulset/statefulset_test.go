package statefulset

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/controller/history"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

const withData = "volumeClaimTemplates: [{metadata: {name: data}}], "

func TestAnOrderedSetGrowsAndShrinksOneAtATime(t *testing.T) {
	s := newScene(t, "replicas: 3, minReadySeconds: 5")
	s.step()
	s.expect("0:v1")
	s.Pass(5 * time.Second)
	s.expect("0:v1 1:v1?")
	s.edit("minReadySeconds: 0")
	s.converge()
	s.edit("replicas: 1")
	s.expect("0:v1 1:v1 2:v1x")
	s.Run(s.pod(0), false)
	s.Remove(cache.RefOf(s.pod(2)))
	s.expect("0:v1? 1:v1")
	s.step()
	s.expect("0:v1 1:v1x")
}

func TestAParallelSetWaitsForNothing(t *testing.T) {
	s := newScene(t, "replicas: 2, podManagementPolicy: Parallel, ordinals: {start: 5}")
	s.expect("5:v1? 6:v1?")
	s.step()
	s.edit("ordinals: {start: 6}")
	s.expect("5:v1x 6:v1 7:v1?")
}

func TestAPodHasItsIdentityAndKeepsItsClaim(t *testing.T) {
	s := serving(t, withData+"replicas: 1")
	plantest.Expect(t, "the Events", s.Events(),
		"SuccessfulCreate: Create Claim data-db-0 Pod db-0 in StatefulSet db success", "SuccessfulCreate: Create Pod db-0 in StatefulSet db successful")
	failed := s.pod(0)
	s.Exit(failed, 1)
	s.expect("0:v1?")
	s.Pass(10 * time.Second)
	s.expectClaims("data-db-0")
	pod := s.pod(0)
	if pod.UID == failed.UID || pod.Spec.Hostname != "db-0" || pod.Spec.Subdomain != "peers" || pod.Labels[appsv1.PodIndexLabel] != "0" ||
		pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName != "data-db-0" || pod.Labels[appsv1.StatefulSetRevisionLabel] != s.status().UpdateRevision {
		t.Errorf("the pod is %v", pod)
	}
}

func TestARolloutStopsAtThePartition(t *testing.T) {
	s := serving(t, "replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}")
	s.setImage("v2")
	s.expect("0:v1 1:v1 2:v1x")
	s.step()
	s.expect("0:v1 1:v1 2:v2?")
	s.converge()
	s.Remove(cache.RefOf(s.pod(0)))
	s.expect("0:v1? 1:v2 2:v2")
	if status := s.status(); status.CurrentReplicas != 1 || status.UpdatedReplicas != 2 || status.CurrentRevision == status.UpdateRevision {
		t.Errorf("halfway the status is %v", status)
	}
	s.edit("updateStrategy: {rollingUpdate: {partition: 0}}")
	s.converge()
	if status := s.status(); status.CurrentReplicas != 3 || status.CurrentRevision != status.UpdateRevision {
		t.Errorf("at the end the status is %v", status)
	}
}

func TestMaxUnavailableAndOnDelete(t *testing.T) {
	s := serving(t, `replicas: 5, updateStrategy: {rollingUpdate: {maxUnavailable: "50%"}}`)
	s.setImage("v2")
	s.expect("0:v1 1:v1 2:v1 3:v1x 4:v1x")

	s = serving(t, "replicas: 2, updateStrategy: {type: OnDelete}")
	s.setImage("v2")
	s.Remove(cache.RefOf(s.pod(0)))
	s.converge()
	s.expect("0:v2 1:v1")
}

func TestAnEarlierTemplateBecomesTheLatestRevision(t *testing.T) {
	s := serving(t, "replicas: 1, revisionHistoryLimit: 1")
	for _, image := range []string{"v2", "v3", "v2"} {
		s.setImage(image)
		s.converge()
	}
	var got []string
	for _, revision := range cache.ControllerRevisions.All(s.State) {
		got = append(got, fmt.Sprint(revision.Revision, " ", history.TemplateOf(revision).Spec.Containers[0].Image))
	}
	plantest.Expect(t, "the revisions", slices.Sorted(slices.Values(got)), "3 v3", "4 v2")
}

func TestARevisionsNameIsTaken(t *testing.T) {
	name := serving(t, "replicas: 1").status().UpdateRevision
	s := newScene(t, "replicas: 1")
	plantest.Put(s.World, &appsv1.ControllerRevision{ObjectMeta: plantest.Meta(name)})
	if s.converge(); *s.status().CollisionCount != 1 || s.status().ReadyReplicas != 1 {
		t.Errorf("the status is %v", s.status())
	}
}

func TestClaimRetention(t *testing.T) {
	for policy, want := range map[string][2][]string{
		"":                    {{"data-db-0", "data-db-1"}, {"data-db-0", "data-db-1"}},
		"whenScaled: Delete":  {{"data-db-0"}, {"data-db-0"}},
		"whenDeleted: Delete": {{"data-db-0", "data-db-1"}, nil},
		"whenScaled: Delete, whenDeleted: Delete": {{"data-db-0"}, nil},
	} {
		s := serving(t, withData+"replicas: 2")
		s.edit("persistentVolumeClaimRetentionPolicy: {" + policy + "}")
		s.Remove(cache.RefOf(s.pod(0)))
		s.expectClaims("data-db-0", "data-db-1")
		s.edit("replicas: 1")
		s.expectClaims(want[0]...)
		s.Delete(cache.RefOf(s.set), "")
		s.expectClaims(want[1]...)
	}
}

func TestAClaimIsSavedByScalingUpInTime(t *testing.T) {
	s := serving(t, withData+"replicas: 1, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}")
	claim := cache.PersistentVolumeClaims.All(s.State)[0]
	s.edit("replicas: 0")
	s.expect("0:v1x")
	s.edit("replicas: 1")
	if s.converge(); plantest.Current(s.World, claim).UID != claim.UID {
		t.Error("the claim was replaced")
	}
}

func TestAStrangerInTheWayIsNamed(t *testing.T) {
	s := newScene(t, "replicas: 1")
	stranger := plantest.Put(s.World, &corev1.Pod{ObjectMeta: plantest.Meta("db-0"), Spec: plantest.Template("other").Spec})
	plantest.Put(s.World, &corev1.Pod{ObjectMeta: plantest.Meta("db-00", "app=web"), Spec: plantest.Template("other").Spec})
	s.Settle()
	plantest.Expect(t, "the Events", s.Events(),
		"FailedCreate: Create Pod db-0 in StatefulSet db failed error: a pod named db-0 exists and does not belong to this StatefulSet")
	s.Remove(cache.RefOf(stranger))
	if s.expect("0:v1? 00:other?"); len(s.status().Conditions) > 0 || s.status().Replicas != 1 {
		t.Errorf("the status is %v", s.status())
	}
}

func TestIdentitiesOrderAndAvailabilityHold(t *testing.T) {
	plantest.Seeds(t, 80, func(t *testing.T, chance *rand.Rand) {
		policy, unavailable := []string{"OrderedReady", "Parallel"}[chance.IntN(2)], 1+chance.IntN(3)
		// With a fixed size and no pod lost, only the controller can make a pod unavailable.
		steady, replicas, image := chance.IntN(2) == 0, 1+chance.IntN(5), "v1"
		s := serving(t, fmt.Sprintf(withData+"replicas: %d, podManagementPolicy: %s, updateStrategy: {rollingUpdate: {maxUnavailable: %d}}", replicas, policy, unavailable))
		s.Chance = chance
		s.Check = func() {
			all, hosts, ready := cache.Pods.All(s.State), map[string]bool{}, 0
			for _, pod := range all {
				if hosts[pod.Spec.Hostname] = true; pods.Active(pod) && pods.Ready(pod) {
					ready++
				}
				if pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName != "data-"+pod.Spec.Hostname || s.State.Get(cache.PersistentVolumeClaims.Ref("default", "data-"+pod.Name)) == nil {
					t.Fatalf("%s lacks its claim", pod.Name)
				}
			}
			starting := slices.DeleteFunc(slices.Clone(all), pods.Ready)
			if len(hosts) < len(all) || steady && (ready < replicas-unavailable || policy == "OrderedReady" && len(starting) > 1) {
				t.Fatalf("of %d pods with %d identities, %d are ready and %d starting", len(all), len(hosts), ready, len(starting))
			}
		}
		for range 200 {
			switch all, event := cache.Pods.All(s.State), chance.IntN(24); {
			case event == 0:
				image = fmt.Sprint("v", chance.IntN(4))
				s.setImage(image)
			case event == 1 && !steady:
				replicas = chance.IntN(6)
				s.edit(fmt.Sprint("replicas: ", replicas))
			case event > 10 || len(all) == 0:
				s.Move()
			default:
				switch pod := all[chance.IntN(len(all))]; {
				case pod.DeletionTimestamp != nil, event == 2 && !steady:
					s.Remove(cache.RefOf(pod))
				case event == 3 && !steady:
					s.Exit(pod, 1)
				case !pods.Finished(pod) && !pods.Ready(pod):
					s.Run(pod, true)
				}
			}
		}
		for range 6 {
			s.converge()
			s.Pass(10 * time.Second)
		}
		s.converge()
		outdated := slices.ContainsFunc(cache.Pods.All(s.State), func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image != image })
		if status := s.status(); outdated || int(status.Replicas) != replicas || int(status.AvailableReplicas) != replicas || status.CurrentRevision != status.UpdateRevision {
			t.Fatalf("want %d of %s, and the status is %v", replicas, image, status)
		}
	})
}
