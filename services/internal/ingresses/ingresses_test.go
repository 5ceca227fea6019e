package ingresses

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/hostports"
)

// ingress takes rules such as "shop.test Prefix /cart cart", where a host of - is none and the last word is the Service.
func ingress(t *testing.T, name string, created int64, spec string, rules ...string) *networkingv1.Ingress {
	i := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, CreationTimestamp: metav1.Unix(created, 0)}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &i.Spec); err != nil {
		t.Fatal(err)
	}
	for _, rule := range rules {
		words := strings.Fields(rule)
		next := networkingv1.IngressRule{Host: strings.TrimPrefix(words[0], "-")}
		next.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
			PathType: new(networkingv1.PathType(words[1])), Path: words[2],
			Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: words[3]}},
		}}}
		i.Spec.Rules = append(i.Spec.Rules, next)
	}
	return i
}

func TestRoutes(t *testing.T) {
	young := ingress(t, "a-young", 2, "", "shop.test Prefix /cart thief", "shop.test Prefix /new new", "shop.test Exact /cart exact")
	all := []*networkingv1.Ingress{young, ingress(t, "old", 1, "",
		"shop.test Prefix /cart/ cart", "shop.test Exact /cart exact", "shop.test Prefix /cart/items items", "shop.test ImplementationSpecific /free free",
		"*.test Prefix / wild", "- Prefix /any any", "slash.example Exact /a/ slash")}
	expect := func(table *Table, routes map[string]string) {
		t.Helper()
		for request, want := range routes {
			var got string
			host, path, _ := strings.Cut(request, "/")
			if route := table.Route(host, "/"+path); route != nil {
				got = route.Backend.Service.Name
			}
			if got != want {
				t.Errorf("%s goes to %q, want %q", request, got, want)
			}
		}
	}
	table := NewTable(all)
	expect(table, map[string]string{
		"shop.test/cart": "exact", "shop.test/cart/": "cart", "shop.test/cart/x": "cart", "SHOP.test./cart/x": "cart",
		"shop.test/cart/items/1": "items", "shop.test/cart/itemsx": "cart", "shop.test/carts": "wild", "shop.test/Cart": "wild",
		"shop.test/free/x": "free", "shop.test/new": "new", "a.test/any": "wild", "a.b.test/": "", "test/": "", ".test/": "",
		"a.b.test/any/x": "any", "slash.example/a/": "slash", "slash.example/a": "", "shop.test/cart" + strings.Repeat("/x", 9000): "cart",
	})
	want := []Fault{{"Conflict", "the path /cart of shop.test is taken by Ingress default/old"}}
	if len(table.Conflicts) != 1 || !slices.Equal(table.Conflicts[cache.RefOf(young)], want) {
		t.Errorf("the conflicts are %v", table.Conflicts)
	}

	all = append(all, ingress(t, "own", 3, "defaultBackend: {service: {name: own}}", "own.test Exact /x x"))
	expect(NewTable(all), map[string]string{"own.test/x": "x", "own.test/y": "own", "elsewhere/": "own"})
	all = append(all, ingress(t, "rest", 4, "defaultBackend: {service: {name: rest}}"))
	expect(NewTable(all), map[string]string{"own.test/y": "own", "elsewhere/": "rest", "elsewhere/any": "any"})
}

func TestCertificatesAndURLs(t *testing.T) {
	listed := ingress(t, "listed", 1, "tls: [{hosts: [a.test], secretName: a}, {hosts: ['*.test'], secretName: wild}]", "b.test Prefix /b b", "- Prefix / b")
	implied := ingress(t, "implied", 2, "tls: [{secretName: implied}]", "a.test Prefix / b", "c.example Prefix / b")
	table := NewTable([]*networkingv1.Ingress{listed, implied})
	for host, want := range map[string]string{"A.test": "a", "b.test": "wild", "a.b.test": "", "c.example": "implied", "": ""} {
		if ref, _ := table.Secret(host); ref.Name != want {
			t.Errorf("%q has the certificate in %q, want %q", host, ref.Name, want)
		}
	}
	if got := fmt.Sprint(table.Conflicts[cache.RefOf(implied)]); got != "[{Conflict the certificate of a.test is taken by Ingress default/listed}]" {
		t.Errorf("the conflicts are %s", got)
	}
	ports := []hostports.Port{{Ingress: "http", Address: "127.0.0.1", Port: 8880}, {Ingress: "https", Address: "127.0.0.1", Port: 443}}
	if got := URLs(listed, ports); !slices.Equal(got, []string{"https://b.test/b", "http://127.0.0.1:8880/"}) {
		t.Errorf("the URLs are %q", got)
	}
}

func TestWhichIngressesAreServed(t *testing.T) {
	class := func(name, controller, isDefault string) *networkingv1.IngressClass {
		return &networkingv1.IngressClass{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{networkingv1.AnnotationIsDefaultIngressClass: isDefault}},
			Spec:       networkingv1.IngressClassSpec{Controller: controller},
		}
	}
	usual := []*networkingv1.IngressClass{class("nginx", Controller, ""), class("other", "example.com/other", ""), class(Class, Controller, "true")}
	overruled := []*networkingv1.IngressClass{class(Class, Controller, "true"), class("zed", "example.com/other", "true")}
	for _, c := range []struct {
		classes          []*networkingv1.IngressClass
		name, annotation string
		want             bool
	}{
		{usual, Class, "", true}, {usual, "nginx", "", true}, {usual, "", "nginx", true}, {usual, "", "", true}, {overruled, Class, "", true},
		{usual, "other", "", false}, {usual, "", "other", false}, {usual, "absent", "", false}, {overruled, "", "", false}, {usual[:2], "", "", false},
	} {
		i := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{classAnnotation: c.annotation}}}
		if i.Spec.IngressClassName = &c.name; Served(i, c.classes) != c.want {
			t.Errorf("with %d classes, the class %q and the annotation %q: want %v", len(c.classes), c.name, c.annotation, c.want)
		}
	}
}
