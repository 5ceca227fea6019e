package kinds

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"wherry.dev/wherry/services/internal/check"
)

func TestEveryKindHasAValidSample(t *testing.T) {
	covered := map[*Kind]bool{}
	for name, sample := range samples(t) {
		kind, _ := decode(t, sample)
		covered[kind] = true
		t.Run(name, func(t *testing.T) {
			_, old := stored(t, sample)
			// What comes back from the store, and is sent again, is no change.
			body, err := old.Marshal()
			must(t, err)
			again := kind.New()
			must(t, again.Unmarshal(body))
			if kind.Loaded != nil {
				kind.Loaded(again)
			}
			loaded := encode(t, again)
			if faults := write(kind, again, again, update); faults != "" {
				t.Errorf("an update that changes nothing is refused: %s", faults)
			}
			if now := encode(t, again); !bytes.Equal(now, loaded) {
				t.Errorf("an update that changes nothing turned\n%s into\n%s", loaded, now)
			}
		})
	}
	for _, kind := range All {
		if !covered[kind] && kind.Transient == nil {
			t.Errorf("testdata has no %s", kind.GroupVersionKind)
		}
	}
}

func TestEveryKindTakesAnyObject(t *testing.T) {
	for _, kind := range slices.DeleteFunc(slices.Clone(All), func(kind *Kind) bool { return kind.Transient != nil }) {
		t.Run(kind.GroupVersion().String()+"/"+kind.Kind, func(t *testing.T) {
			keys := slices.Sorted(maps.Keys(kind.Fields(kind.New())))
			old := kind.New()
			kind.Default(old)
			for seed := range int64(30) {
				object := kind.New()
				if seed > 0 {
					filler(seed).Fill(object)
				}
				if cells := kind.Cells(object); len(cells) != len(kind.Columns) {
					t.Fatalf("seed %d: %d cells under %d columns", seed, len(cells), len(kind.Columns))
				}
				if got := slices.Sorted(maps.Keys(kind.Fields(object))); !slices.Equal(got, keys) {
					t.Fatalf("seed %d: the fields are %v, and %v in an empty object", seed, got, keys)
				}
				kind.Default(object)
				twice := clone(object)
				if kind.Default(twice); check.Differ(object, twice) {
					t.Fatalf("seed %d: the defaults change an object that has them", seed)
				}
				kind.Warnings(object, nil)
				write(kind, clone(object), nil, "")
				for _, subresource := range append([]string{update}, kind.Subresources...) {
					write(kind, clone(object), old, subresource)
				}
				old = object
			}
		})
	}
}

func filler(seed int64) *randfill.Filler {
	return randfill.NewWithSeed(seed).NilChance(0.2+0.2*float64(seed%4)).NumElements(1, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewMilliQuantity(c.Int63n(4000)-1000, resource.DecimalSI)
		},
		func(r *runtime.RawExtension, c randfill.Continue) { r.Raw = []byte(c.String(0)) },
		func(*metav1.TypeMeta, randfill.Continue) {},
		// A schema holds schemas in a dozen ways, so a random one would never end.
		func(s *apiextensionsv1.JSONSchemaProps, c randfill.Continue) { s.Type = c.String(0) },
	)
}

func TestVersionsConvertWithoutLoss(t *testing.T) {
	all := samples(t)
	for name, kind := range map[string]*Kind{"HorizontalPodAutoscaler/a": HorizontalPodAutoscalerV1, "Event/core": EventV1} {
		_, object := stored(t, all[name])
		before := encode(t, object)
		if back := encode(t, kind.ToStored(kind.FromStored(object))); !bytes.Equal(back, before) {
			t.Errorf("through %s,\n%s became\n%s", kind.GroupVersion(), before, back)
		}
		if !bytes.Equal(encode(t, object), before) {
			t.Errorf("converting to %s changed the stored object", kind.GroupVersion())
		}
	}
}
