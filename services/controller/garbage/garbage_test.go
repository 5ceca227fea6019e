package garbage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

// The collector knows no kind, so these are custom ones, and metadata is all that it sees of them.
var (
	widgets   = cache.Resource{Name: "widgets.example.com", APIVersion: "example.com/v1", Kind: "Widget", Namespaced: true}
	factories = cache.Resource{Name: "factories.example.com", APIVersion: "example.com/v1", Kind: "Factory"}
)

type (
	object = metav1.PartialObjectMetadata
	family struct {
		*plantest.World
		t *testing.T
	}
)

func newFamily(t *testing.T) family {
	f := family{plantest.New(t, Collector), t}
	f.Snapshot(widgets, factories)
	return f
}

func refOf(name string) cache.Ref {
	return cache.Ref{Resource: widgets.Name, Namespace: metav1.NamespaceDefault, Name: name}
}

// add makes a widget, and returns the reference by which another blocks its deletion.
func (f family) add(name string, owners ...metav1.OwnerReference) metav1.OwnerReference {
	return f.addAs(widgets, metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, OwnerReferences: owners})
}

func (f family) addAs(resource cache.Resource, meta metav1.ObjectMeta) metav1.OwnerReference {
	stored := plantest.PutAs(f.World, resource.Name, &object{ObjectMeta: meta})
	return metav1.OwnerReference{APIVersion: resource.APIVersion, Kind: resource.Kind, Name: meta.Name, UID: stored.UID, BlockOwnerDeletion: new(true)}
}

func (f family) edit(name string, change func(cache.Object)) {
	next, _ := f.State.Get(refOf(name)).DeepCopyObject().(cache.Object)
	change(next)
	plantest.PutAs(f.World, widgets.Name, next)
}

func (f family) hold(name string, finalizers ...string) {
	f.edit(name, func(o cache.Object) { o.SetFinalizers(finalizers) })
}

// expect settles, and compares with each object's name, a † if it is being deleted, and its owners.
func (f family) expect(want ...string) {
	f.t.Helper()
	f.Settle()
	var got []string
	for change := range f.State.Everything() {
		line := change.Name
		if change.After.GetDeletionTimestamp() != nil {
			line += "†"
		}
		for _, owner := range change.After.GetOwnerReferences() {
			line += " <" + owner.Name
		}
		got = append(got, line)
	}
	slices.Sort(got)
	plantest.Expect(f.t, "the objects", got, want...)
}

// chain makes a, which owns b, which owns c. A finalizer holds c.
func chain(t *testing.T) family {
	f := newFamily(t)
	f.add("c", f.add("b", f.add("a")))
	f.hold("c", "example.com/hold")
	f.expect("a", "b <a", "c <b")
	return f
}

func TestInTheBackgroundTheOwnerGoesFirst(t *testing.T) {
	f := chain(t)
	f.Delete(refOf("a"), metav1.DeletePropagationBackground)
	f.expect("c† <b")
}

func TestInTheForegroundTheOwnerGoesLast(t *testing.T) {
	f := chain(t)
	f.Delete(refOf("a"), metav1.DeletePropagationForeground)
	f.expect("a†", "b† <a", "c† <b")
	f.hold("c")
	f.expect()
}

func TestOnlyABlockingDependentIsWaitedFor(t *testing.T) {
	f := chain(t)
	f.edit("c", func(c cache.Object) { c.GetOwnerReferences()[0].BlockOwnerDeletion = nil })
	f.Delete(refOf("a"), metav1.DeletePropagationForeground)
	f.expect("c† <b")
}

func TestOrphansStay(t *testing.T) {
	f := chain(t)
	f.Delete(refOf("a"), metav1.DeletePropagationOrphan)
	f.expect("b", "c <b")
}

func TestAnotherOwnerKeepsADependent(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		f := newFamily(t)
		f.add("c", f.add("a"), f.add("b"))
		f.Delete(refOf("a"), policy)
		f.expect("b", "c <b")
	}
}

func TestASuccessorOfTheSameNameIsNotTheOwner(t *testing.T) {
	f := newFamily(t)
	f.add("b", f.add("a"))
	f.Remove(refOf("a"))
	f.add("a")
	f.expect("a")
}

func TestACycleOfOwnersEnds(t *testing.T) {
	f := newFamily(t)
	c := f.add("c", f.add("b", f.add("a")))
	f.edit("a", func(a cache.Object) { a.SetOwnerReferences([]metav1.OwnerReference{c}) })
	f.expect("a <c", "b <a", "c <b")
	f.Delete(refOf("a"), metav1.DeletePropagationForeground)
	f.expect()
}

func TestOwnersAcrossScopesAndVersions(t *testing.T) {
	f := newFamily(t)
	factory, widget := f.addAs(factories, metav1.ObjectMeta{Name: "factory"}), f.add("widget")
	factory.APIVersion = "example.com/v1beta1"
	f.add("product", factory)
	f.addAs(factories, metav1.ObjectMeta{Name: "unresolvable", OwnerReferences: []metav1.OwnerReference{widget}})
	f.addAs(widgets, metav1.ObjectMeta{Namespace: "team", Name: "stranger", OwnerReferences: []metav1.OwnerReference{widget}})
	f.expect("factory", "product <factory", "unresolvable <widget", "widget")
	f.Remove(cache.Ref{Resource: factories.Name, Name: "factory"})
	f.Delete(refOf("widget"), metav1.DeletePropagationForeground)
	f.expect("unresolvable <widget")
}

func TestOnlyAnOwnerInAnotherNamespaceIsWarnedOf(t *testing.T) {
	f := newFamily(t)
	var about []string
	f.Admit = func(w client.Write) error {
		if event, ok := w.Object.(*corev1.Event); ok {
			o := event.InvolvedObject
			about = append(about, fmt.Sprintf("%s: %s %s %s", event.Namespace, o.APIVersion, o.Kind, o.Name))
		}
		return nil
	}
	widget := f.add("widget")
	f.add("part", widget, metav1.OwnerReference{APIVersion: "example.org/v1", Kind: "Unknown", Name: "unknown", UID: "unknown"})
	f.add("collected", f.add("deleted"))
	f.Remove(refOf("deleted"))
	f.addAs(widgets, metav1.ObjectMeta{Namespace: "team", Name: "stranger", OwnerReferences: []metav1.OwnerReference{widget}})
	f.addAs(factories, metav1.ObjectMeta{Name: "factory", OwnerReferences: []metav1.OwnerReference{widget}})
	f.expect("factory <widget", "part <widget <unknown", "widget")
	const warning = "OwnerRefInvalidNamespace: ownerRef [example.com/v1/Widget, namespace: %s, name: widget, uid: %s] does not exist in namespace %[1]q"
	plantest.Expect(t, "the Events", f.Events(), fmt.Sprintf(warning, "team", widget.UID), fmt.Sprintf(warning, "", widget.UID))
	plantest.Expect(t, "their objects", about, "team: example.com/v1 Widget stranger", "default: example.com/v1 Factory factory")
}

func TestAnOwnerOfAnUnknownKindKeepsItsDependents(t *testing.T) {
	gadgets := cache.Resource{Name: "gadgets.example.com", APIVersion: "example.com/v1", Kind: "Gadget", Namespaced: true}
	gadget := metav1.OwnerReference{APIVersion: gadgets.APIVersion, Kind: gadgets.Kind, Name: "gadget", UID: "gadget"}
	f := newFamily(t)
	f.add("b", gadget, f.add("a"))
	f.add("c", metav1.OwnerReference{APIVersion: "example.org/v1", Kind: "Widget", Name: "namesake", UID: "namesake"})
	f.Remove(refOf("a"))
	f.expect("b <gadget", "c <namesake")

	// Once the view has the kind, the owner is known to be absent.
	f.Snapshot(widgets, factories, gadgets)
	f.expect("c <namesake")
}

func TestAKindThatLeavesTheViewTakesNothingWithIt(t *testing.T) {
	f := newFamily(t)
	f.add("product", f.addAs(factories, metav1.ObjectMeta{Name: "factory"}))
	f.Settle()
	f.Snapshot(widgets)
	f.Remove(cache.Ref{Resource: factories.Name, Name: "factory"})
	f.expect("product <factory")
}

func TestExactlyWhatNoOwnerKeepsIsCollected(t *testing.T) {
	plantest.Seeds(t, 200, func(t *testing.T, chance *rand.Rand) {
		f := newFamily(t)
		f.Chance = chance
		policy := []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan}[chance.IntN(3)]
		victim := fmt.Sprint(chance.IntN(4))
		var earlier []metav1.OwnerReference
		var want []string
		survives := map[string]bool{}
		for i := range 10 {
			name := fmt.Sprint(i)
			owners := slices.DeleteFunc(slices.Clone(earlier), func(metav1.OwnerReference) bool { return chance.IntN(3) > 0 })
			line := []string{name}
			for _, owner := range owners {
				if survives[owner.Name] {
					line = append(line, owner.Name)
				}
			}
			survives[name] = name != victim && (len(owners) == 0 || len(line) > 1 || policy == metav1.DeletePropagationOrphan)
			if earlier = append(earlier, f.add(name, owners...)); survives[name] {
				want = append(want, strings.Join(line, " <"))
			}
			f.Move()
		}
		f.Delete(refOf(victim), policy)
		f.expect(want...)
	})
}
