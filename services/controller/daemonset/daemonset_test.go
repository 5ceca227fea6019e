package daemonset

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

type scene struct {
	*plantest.World
	t   *testing.T
	set *appsv1.DaemonSet
}

// serving returns a set that is ready on nodes named from "a" on.
func serving(t *testing.T, nodes int, surge, unavailable string) *scene {
	s := &scene{World: plantest.New(t, Controller), t: t}
	for i := range nodes {
		plantest.Put(s.World, node(string(rune('a'+i))))
	}
	s.set = plantest.Put(s.World, &appsv1.DaemonSet{ObjectMeta: plantest.Meta("agent"), Spec: appsv1.DaemonSetSpec{
		Selector: plantest.Selector(), Template: plantest.Template("v1"), RevisionHistoryLimit: new(int32(1)),
		UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: appsv1.RollingUpdateDaemonSetStrategyType, RollingUpdate: &appsv1.RollingUpdateDaemonSet{
			MaxSurge: new(intstr.Parse(surge)), MaxUnavailable: new(intstr.Parse(unavailable)),
		}},
	}})
	s.step()
	return s
}

func node(name string) *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }

func (s *scene) edit(change func(*appsv1.DaemonSetSpec)) {
	plantest.Edit(s.World, s.set, func(set *appsv1.DaemonSet) { change(&set.Spec) })
}

func (s *scene) setImage(image string) {
	s.edit(func(spec *appsv1.DaemonSetSpec) { spec.Template.Spec.Containers[0].Image = image })
}

// advance does what the scheduler and an agent would do next with a pod.
func (s *scene) advance(pod *corev1.Pod) {
	if pod.DeletionTimestamp != nil {
		s.Remove(cache.RefOf(pod))
	} else if !pods.Ready(pod) && !pods.Finished(pod) {
		s.Run(plantest.Edit(s.World, pod, func(pod *corev1.Pod) { pod.Spec.NodeName = nodeOf(pod) }), true)
	}
}

func (s *scene) step() {
	s.Settle()
	for _, pod := range cache.Pods.All(s.State) {
		s.advance(pod)
	}
	s.Settle()
}

// expect takes "NODE:IMAGE" for each pod, with "?" if it is not ready and "x" if it is terminating.
func (s *scene) expect(want string) {
	s.t.Helper()
	s.Settle()
	var got []string
	for _, pod := range cache.Pods.All(s.State) {
		mark := ""
		if pod.DeletionTimestamp != nil {
			mark = "x"
		} else if !pods.Ready(pod) {
			mark = "?"
		}
		got = append(got, nodeOf(pod)+":"+pod.Spec.Containers[0].Image+mark)
	}
	slices.Sort(got)
	plantest.Expect(s.t, "the pods", []string{strings.Join(got, " ")}, want)
}

func TestLabelsAndTaintsDecideWhereADaemonRuns(t *testing.T) {
	s := serving(t, 3, "0", "1")
	taint := func(n *corev1.Node, key string, effect corev1.TaintEffect) {
		plantest.Edit(s.World, n, func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: key, Effect: effect}} })
	}
	taint(node("a"), "reserved", corev1.TaintEffectNoSchedule)
	taint(node("b"), "reserved", corev1.TaintEffectNoExecute)
	taint(node("c"), corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute)
	taint(plantest.Put(s.World, node("d")), corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule)
	taint(plantest.Put(s.World, node("e")), "reserved", corev1.TaintEffectNoSchedule)
	s.expect("a:v1 b:v1x c:v1 d:v1?")
	if status := plantest.Current(s.World, s.set).Status; status.DesiredNumberScheduled != 2 || status.NumberMisscheduled != 2 || status.NumberUnavailable != 1 {
		t.Errorf("the status is %v", status)
	}

	s.edit(func(spec *appsv1.DaemonSetSpec) { spec.Template.Spec.NodeSelector = plantest.Labels("disk=fast") })
	s.step()
	s.expect("")
	plantest.Edit(s.World, node("c"), func(n *corev1.Node) { n.Labels = plantest.Labels("disk=fast") })
	s.expect("c:v1?")
}

func TestARolloutStopsAPodBeforeItStartsTheNext(t *testing.T) {
	s := serving(t, 3, "0", "34%")
	s.setImage("v2")
	s.expect("a:v1x b:v1x c:v1")
	s.step()
	s.expect("a:v2? b:v2? c:v1")
	s.setImage("v1")
	s.expect("a:v1? b:v1? c:v1")
}

func TestASurgeStartsAPodBeforeItStopsTheLast(t *testing.T) {
	s := serving(t, 2, "1", "0")
	s.edit(func(spec *appsv1.DaemonSetSpec) { spec.MinReadySeconds = 5 })
	s.Pass(5 * time.Second)
	s.setImage("v2")
	s.step()
	s.expect("a:v1 a:v2 b:v1")
	s.Pass(5 * time.Second)
	s.expect("a:v1x a:v2 b:v1 b:v2?")
}

func TestOnDeleteReplacesOnlyWhatIsLost(t *testing.T) {
	s := serving(t, 1, "0", "1")
	s.edit(func(spec *appsv1.DaemonSetSpec) { spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType })
	s.setImage("v2")
	s.expect("a:v1")
	s.Exit(cache.Pods.All(s.State)[0], 1)
	s.expect("a:v1?")
	s.Pass(10 * time.Second)
	s.expect("a:v2?")
}

func TestRolloutsKeepTheirBoundsAndConverge(t *testing.T) {
	plantest.Seeds(t, 80, func(t *testing.T, chance *rand.Rand) {
		nodes, surge, unavailable, image := 1+chance.IntN(5), 0, 1+chance.IntN(2), "v1"
		if chance.IntN(2) == 0 {
			surge, unavailable = unavailable, 0
		}
		s := serving(t, nodes, fmt.Sprint(surge), fmt.Sprint(unavailable))
		s.Chance = chance
		steady := chance.IntN(2) == 0
		s.Check = func() {
			active, served := 0, map[string]bool{}
			for _, pod := range slices.DeleteFunc(cache.Pods.All(s.State), func(pod *corev1.Pod) bool { return !pods.Active(pod) }) {
				if active++; pods.Ready(pod) {
					served[nodeOf(pod)] = true
				}
			}
			if steady && (active > nodes+surge || len(served) < nodes-unavailable) {
				t.Fatalf("%d pods serve %d of %d nodes, with a surge of %d and %d unavailable", active, len(served), nodes, surge, unavailable)
			}
		}
		for range 200 {
			switch all, event := cache.Pods.All(s.State), chance.IntN(24); {
			case event == 0:
				image = fmt.Sprint("v", chance.IntN(4))
				s.setImage(image)
			case event == 1 && !steady && len(all) > 0:
				s.Exit(all[chance.IntN(len(all))], 1)
			case event == 2 && !steady && s.State.Get(cache.RefOf(node("z"))) == nil:
				plantest.Put(s.World, node("z"))
			case event == 2 && !steady:
				s.Remove(cache.RefOf(node("z")))
			case event < 10 && len(all) > 0:
				s.advance(all[chance.IntN(len(all))])
			default:
				s.Move()
			}
		}
		for range 16 {
			s.step()
			s.Pass(10 * time.Second)
		}
		var want []string
		for _, n := range cache.Nodes.All(s.State) {
			want = append(want, n.Name+":"+image)
		}
		s.expect(strings.Join(want, " "))
		if status := plantest.Current(s.World, s.set).Status; int(status.UpdatedNumberScheduled) != len(want) || len(cache.ControllerRevisions.All(s.State)) > 2 {
			t.Fatalf("the status is %v, with %d revisions", status, len(cache.ControllerRevisions.All(s.State)))
		}
	})
}
