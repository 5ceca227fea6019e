package pipeline

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"wherry.dev/wherry/services/gateway/kinds"
)

// leaves returns every string, number and boolean of a value that can be set.
func leaves(v reflect.Value) (found []reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		return leaves(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if name := v.Type().Field(i).Name; name != "TypeMeta" && !encodesItself(v.Type()) {
				found = append(found, leaves(v.Field(i))...)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			found = append(found, leaves(v.Index(i))...)
		}
	case reflect.String, reflect.Int32, reflect.Int64, reflect.Bool:
		return []reflect.Value{v}
	default:
	}
	return found
}

func disturb(random *rand.Rand, leaf reflect.Value) {
	switch {
	case !leaf.IsZero() && random.IntN(2) == 0:
		leaf.SetZero()
	case leaf.Kind() == reflect.String:
		leaf.SetString(fmt.Sprint("text-", random.Int()))
	case leaf.Kind() == reflect.Bool:
		leaf.SetBool(true)
	default:
		leaf.SetInt(1 + random.Int64N(1000))
	}
}

var varied = []*kinds.Kind{kinds.Pod, kinds.ConfigMap, kinds.Secret, kinds.Event, kinds.Service, kinds.Deployment, kinds.Lease, kinds.Node}

func newFiller() *randfill.Filler {
	return randfill.NewWithSeed(1).NilChance(0.4).NumElements(0, 2).Funcs(
		func(*metav1.TypeMeta, randfill.Continue) {}, func(*[]metav1.ManagedFieldsEntry, randfill.Continue) {},
		func(*runtime.RawExtension, randfill.Continue) {},
		func(v *intstr.IntOrString, c randfill.Continue) { *v = intstr.FromInt32(c.Int31n(3)) })
}

func TestAnUpdateOwnsTheSameFieldsWhetherOrNotItIsRoutine(t *testing.T) {
	random, filler, routine := rand.New(rand.NewPCG(3, 4)), newFiller(), 0
	// history is who owns what, in order, and whether they have just written.
	history := func(object kinds.Object) (text string) {
		for _, e := range object.GetManagedFields() {
			text += fmt.Sprintln(e.Manager, e.Operation, e.Time.Year() > 2001, e.FieldsV1)
		}
		return text
	}
	for _, kind := range varied {
		current := kind.New()
		filler.Fill(current)
		current.SetUID("")
		current = track(Target{Kind: kind, Manager: "a"}, kind.New(), current)
		// A few fields change often, as in life.
		often := []int{1, 3, random.IntN(12), random.Int()}
		for step := range 80 {
			for i := range current.GetManagedFields() {
				current.GetManagedFields()[i].Time = &metav1.Time{Time: time.Unix(1e9+int64(i), 0)}
			}
			target, object := Target{Kind: kind, Manager: []string{"a", "b"}[step/20%2]}, clone(current)
			object.SetManagedFields(nil)
			all := leaves(reflect.ValueOf(object))
			for range random.IntN(3) {
				if leaf := all[often[random.IntN(len(often))]%len(all)]; leaf.Kind() == reflect.String && step%4 > 0 {
					leaf.SetString(fmt.Sprint("text-", step))
				} else {
					disturb(random, leaf)
				}
			}
			if step%2 == 0 {
				object.SetManagedFields(current.GetManagedFields())
			}
			edits, _ := editsOf(current, object)
			if _, ok := trackerFor(target).routine.Get(edited{outlineOf(target.Manager, current, object), string(edits)}); ok {
				routine++
			}
			want := track(target, clone(current), clone(object))
			// The second time it may be routine.
			for range 2 {
				if got := trackUpdate(target, clone(current), clone(object)); history(got) != history(want) {
					t.Fatalf("step %d of a %s got\n%swant\n%s", step, kind.Kind, history(got), history(want))
				}
			}
			current = want
		}
	}
	if routine < 10 {
		t.Errorf("only %d updates were routine", routine)
	}
}

func TestACreationOwnsTheSameFieldsWhetherOrNotItsOutlineIsKnown(t *testing.T) {
	random, filler, known := rand.New(rand.NewPCG(1, 2)), newFiller(), 0
	for _, kind := range varied {
		target := Target{Kind: kind, Manager: "test"}
		for range 4 {
			object := kind.New()
			filler.Fill(object)
			object.SetUID("")
			for range 30 {
				if _, ok := trackerFor(target).created.Get(outlineOf(target.Manager, object)); ok {
					known++
				}
				got, want := trackCreation(target, clone(object)), track(target, kind.New(), clone(object))
				if !sameOwnership(got.GetManagedFields(), want.GetManagedFields()) {
					t.Fatalf("a %s got %v, want %v", kind.Kind, got.GetManagedFields(), want.GetManagedFields())
				}
				all := leaves(reflect.ValueOf(object))
				disturb(random, all[random.IntN(len(all))])
			}
		}
	}
	if known < 100 {
		t.Errorf("only %d outlines were known", known)
	}
}

func TestWhatAnOutlineTellsApart(t *testing.T) {
	pod := func(name, label, container string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{label: name}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: container}}},
		}
	}
	first := outlineOf("m", pod("a", "app", "web"))
	if outlineOf("m", pod("b", "app", "web")) != first {
		t.Error("two replicas differ")
	}
	if outlineOf("m", pod("a", "tier", "web")) == first || outlineOf("m", pod("a", "app", "db")) == first || outlineOf("n", pod("a", "app", "web")) == first {
		t.Error("another label, container or manager makes no difference")
	}
}
