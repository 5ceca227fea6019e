package cache

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

func written(resource, name string, revision int64) *wherryv1.Change {
	encoded, _ := (&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}).Marshal()
	return &wherryv1.Change{Resource: resource, Namespace: "default", Name: name, Revision: revision, Origin: 1, Object: encoded}
}

func deleted(name string, revision int64) *wherryv1.Change {
	return &wherryv1.Change{Resource: "pods", Namespace: "default", Name: name, Revision: revision}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhatAListenerHears(t *testing.T) {
	var heard []string
	version := func(object Object) string {
		if object == nil {
			return "-"
		}
		return object.GetResourceVersion()
	}
	c := &Cache{OnChange: func(s *State, changes []Change) {
		line := fmt.Sprintf("at %d with %d:", s.Revision, len(Pods.All(s)))
		for _, change := range changes {
			line += fmt.Sprintf(" %s(%s %s)", change.Name, version(change.Before), version(change.After))
		}
		heard = append(heard, line)
	}}
	must(t, c.Replace(&wherryv1.Subscription{Revision: 5}, []*wherryv1.Change{written("pods", "a", 2), written("pods", "b", 3)}))
	must(t, c.Apply(9, []*wherryv1.Change{written("pods", "c", 6), deleted("a", 7), written("pods", "c", 8), deleted("unknown", 9)}))
	must(t, c.Apply(10, nil))
	must(t, c.Replace(&wherryv1.Subscription{Revision: 20}, []*wherryv1.Change{written("pods", "c", 8)}))
	want := []string{"at 5 with 2: a(- 2) b(- 3)", "at 9 with 2: c(- 6) a(2 -) c(6 8)", "at 10 with 2:", "at 20 with 1: c(8 8) b(3 -)"}
	if !slices.Equal(heard, want) {
		t.Errorf("it heard\n%q, want\n%q", heard, want)
	}
}

func TestAnyResourceCanComeAsMetadata(t *testing.T) {
	var c Cache
	must(t, c.Replace(
		&wherryv1.Subscription{Revision: 3, Resources: []*wherryv1.Resource{{Name: "pods"}, {Name: "secrets", MetadataOnly: true}, {Name: "widgets.example.com", MetadataOnly: true}}},
		[]*wherryv1.Change{written("pods", "a", 1), written("secrets", "a", 2), written("widgets.example.com", "a", 3)}))
	c.Read(func(s *State) {
		var got []string
		for _, ref := range s.Contents("default") {
			got = append(got, fmt.Sprintf("%T %v", s.Get(ref), s.Stamp(ref)))
		}
		if want := []string{"*v1.Pod {1 1}", "*v1.PartialObjectMetadata {2 1}", "*v1.PartialObjectMetadata {3 1}"}; !slices.Equal(got, want) {
			t.Errorf("it holds %q, want %q", got, want)
		}
		if secrets := Secrets.All(s); len(secrets) > 0 {
			t.Errorf("metadata passes for whole Secrets: %v", secrets)
		}
	})
}

func TestAnIntervalThatCannotBeDecodedChangesNothing(t *testing.T) {
	var c Cache
	garbled := written("pods", "b", 2)
	garbled.Object = []byte{0xff}
	err := c.Apply(2, []*wherryv1.Change{written("pods", "a", 1), garbled})
	c.Read(func(s *State) {
		if err == nil || s.Revision != 0 || len(Pods.All(s)) > 0 {
			t.Errorf("the error is %v, and the cache is at %d with %v", err, s.Revision, Pods.All(s))
		}
	})
}

func TestReachWaitsForItsRevision(t *testing.T) {
	var c Cache
	reached := make(chan error)
	go func() { reached <- c.Reach(t.Context(), 2) }()
	must(t, c.Apply(1, nil))
	ended, end := context.WithCancel(t.Context())
	end()
	if c.Reach(ended, 2) == nil {
		t.Error("revision 2 is reached at revision 1")
	}
	must(t, c.Apply(3, nil))
	must(t, <-reached)
}

func TestTypeOf(t *testing.T) {
	for object, want := range map[Object]string{&corev1.Pod{}: "v1 Pod", &appsv1.ReplicaSet{}: "apps/v1 ReplicaSet"} {
		if apiVersion, kind := TypeOf(object); apiVersion+" "+kind != want {
			t.Errorf("got %s %s, want %s", apiVersion, kind, want)
		}
	}
}

func TestEveryIndexAgreesWithAScan(t *testing.T) {
	chance := rand.New(rand.NewPCG(1, 0))
	pick := func(from ...string) string { return from[chance.IntN(len(from))] }
	onNode := NewIndex(Pods, func(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} })
	var s State
	agree := func(what string, got []*corev1.Pod, wanted func(*corev1.Pod) bool) {
		if want := slices.DeleteFunc(Pods.All(&s), func(pod *corev1.Pod) bool { return !wanted(pod) }); !slices.Equal(got, want) {
			t.Fatalf("%s: the index has %d pods, and a scan finds %d", what, len(got), len(want))
		}
	}
	for range 1000 {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: pick("x", "y")}, ObjectMeta: metav1.ObjectMeta{
			Namespace: pick("team", "team-a"), Name: pick("a", "b", "c", "d", "e"), Labels: map[string]string{pick("app", "tier"): pick("x", "y", "")},
			OwnerReferences: []metav1.OwnerReference{{UID: types.UID(pick("x", "y"))}},
		}}
		if chance.IntN(4) == 0 {
			s.Set(RefOf(pod), nil, Stamp{})
		} else {
			s.Set(RefOf(pod), pod, Stamp{})
		}
		selector, err := labels.Parse(pick("", "app=x", "app=", "app!=x", "app in (x,y)", "app in (y)", "app notin (y)", "!app", "app=x,tier=y"))
		must(t, err)
		agree(selector.String(), Pods.Matching(&s, "team", selector), func(p *corev1.Pod) bool { return p.Namespace == "team" && selector.Matches(labels.Set(p.Labels)) })
		agree("nothing", Pods.Matching(&s, "team", labels.Nothing()), func(*corev1.Pod) bool { return false })
		agree("namespace", Pods.In(&s, "team"), func(p *corev1.Pod) bool { return p.Namespace == "team" })
		agree("owner", Pods.OwnedBy(&s, "x"), func(p *corev1.Pod) bool { return p.OwnerReferences[0].UID == "x" })
		agree("node", onNode.Lookup(&s, "x"), func(p *corev1.Pod) bool { return p.Spec.NodeName == "x" })
	}
}

func TestAKindStaysKnownOnlyIfItsDefinitionWasDeleted(t *testing.T) {
	var c Cache
	must(t, c.Replace(&wherryv1.Subscription{Revision: 1, Resources: []*wherryv1.Resource{{Name: "deleted.example.com"}, {Name: "unserved.example.com"}}}, nil))
	unserved := written(definitions, "unserved.example.com", 2)
	unserved.Namespace = ""
	must(t, c.Replace(&wherryv1.Subscription{Revision: 2}, []*wherryv1.Change{unserved}))
	c.Read(func(s *State) {
		if want := []Resource{{Name: "deleted.example.com"}}; !slices.Equal(s.Resources, want) {
			t.Errorf("it knows %v, want %v", s.Resources, want)
		}
	})
}
