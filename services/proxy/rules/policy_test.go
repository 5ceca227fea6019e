package rules

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

// pod is on the node whose number is the third of its address.
func pod(name, address, app string, ports ...corev1.ContainerPort) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: plantest.Meta(name, "app="+app), Status: corev1.PodStatus{PodIP: address}}
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		p.Namespace, p.Name = namespace, name
	}
	p.Spec = corev1.PodSpec{NodeName: "node-" + strings.Split(address, ".")[2], Containers: []corev1.Container{{Ports: ports}}}
	return p
}

func compile(objects ...cache.Object) Ruleset {
	var state cache.State
	for _, object := range objects {
		state.Set(cache.RefOf(object), object, cache.Stamp{})
	}
	return Compile(&state, Node{Name: "node-1", Address: netip.MustParsePrefix("172.30.0.11/24")})
}

func twoNodes(more ...cache.Object) []cache.Object {
	return append(more, node("node-1", "10.244.1.0/24", "172.30.0.11"), node("node-2", "10.244.2.0/24", "172.30.0.12"))
}

func show(spans Spans) string {
	var words []string
	for _, span := range spans {
		words = append(words, strings.Join(slices.Compact([]string{span.First.String(), span.Last.String()}), "-"))
	}
	return strings.NewReplacer("0.0.0.0-255.255.255.255", "any", "10.244.", "").Replace(strings.Join(words, ","))
}

func transcribe(direction string, g Guard) (lines []string) {
	if g.Enforced {
		lines = append(lines, direction+" only")
	}
	for _, a := range g.Allowed {
		line := show(a.From) + " > " + show(a.To)
		if a.Protocol != 0 {
			line += fmt.Sprintf(" %d:%d-%d", a.Protocol, a.FirstPort, a.LastPort)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestPolicies(t *testing.T) {
	named := func(number int32) corev1.ContainerPort {
		return corev1.ContainerPort{Name: "http", ContainerPort: number, Protocol: corev1.ProtocolTCP}
	}
	namespace := func(name string) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: plantest.Labels("name=" + name)}}
	}
	impostor := pod("impostor", "10.244.1.9", "web")
	impostor.Spec.NodeName = "node-2"
	world := twoNodes(
		namespace("default"), namespace("team"), namespace("kube-system"),
		pod("db", "10.244.1.2", "db"), pod("web-1", "10.244.1.3", "web", named(80)), pod("web-2", "10.244.1.4", "web", named(8080)),
		pod("web-3", "10.244.2.2", "web", named(80)), pod("far", "10.244.2.4", "far"),
		pod("team/web", "10.244.2.6", "web", named(81)), pod("team/db", "10.244.1.6", "db"),
		impostor, pod("twin-1", "10.244.1.8", "web"), pod("twin-2", "10.244.1.8", "db"),
	)
	const (
		db, web     = "podSelector: {matchLabels: {app: db}}", "podSelector: {matchLabels: {app: web}}"
		team        = "namespaceSelector: {matchLabels: {name: team}}"
		toDB, ofDB  = db + ", policyTypes: [Ingress], ingress: ", db + ", policyTypes: [Egress], egress: "
		in, out     = "in only", "out only"
		toOthers    = "any > 1.3-1.4,1.6"
		fromOthers  = "1.3-1.4,1.6 > any"
		clusterName = "namespaceSelector: {matchLabels: {name: kube-system}}, podSelector: {matchLabels: {k8s-app: kube-dns}}"
	)
	for name, c := range map[string]struct{ specs, want []string }{
		"no policy":                  {},
		"all of a namespace, closed": {[]string{"policyTypes: [Ingress, Egress]"}, []string{in, "any > 1.6", out, "1.6 > any"}},
		"another node's pod":         {[]string{"podSelector: {matchLabels: {app: far}}, policyTypes: [Ingress], ingress: [{}]"}, []string{in, "any > 1.2-1.4,1.6"}},
		"rules of a type not listed": {[]string{toDB + "[], egress: [{}]"}, []string{in, toOthers}},
		"an empty rule":              {[]string{toDB + "[{}]"}, []string{in, toOthers, "any > 1.2"}},
		"pods of the same namespace": {[]string{toDB + "[{from: [{" + web + "}]}]"}, []string{in, toOthers, "1.3-1.4,2.2 > 1.2"}},
		"a namespace and pods":       {[]string{toDB + "[{from: [{" + team + ", " + web + "}]}]"}, []string{in, toOthers, "2.6 > 1.2"}},
		"a namespace or pods":        {[]string{toDB + "[{from: [{" + team + "}, {" + web + "}]}]"}, []string{in, toOthers, "1.3-1.4,1.6,2.2,2.6 > 1.2"}},
		"peers that match nothing":   {[]string{toDB + "[{from: [{podSelector: {matchLabels: {app: none}}}, {ipBlock: {cidr: '::/0'}}]}]"}, []string{in, toOthers}},
		"policies add up": {
			[]string{toDB + "[]", toDB + "[{ports: [{port: 1}]}]", toDB + "[{ports: [{port: 2, endPort: 9, protocol: SCTP}, {protocol: UDP}]}]"},
			[]string{in, toOthers, "any > 1.2 6:1-1", "any > 1.2 132:2-9", "any > 1.2 17:0-0"},
		},
		"a block with holes": {
			[]string{ofDB + "[{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 10.1.0.0/16, 0.0.0.0/8]}}, {ipBlock: {cidr: 10.9.9.9/32}}]}]"},
			[]string{out, fromOthers, "1.2 > 1.0.0.0-9.255.255.255,10.9.9.9,11.0.0.0-255.255.255.255"},
		},
		"a name is each selected pod's port": {
			[]string{"policyTypes: [Ingress], ingress: [{ports: [{port: http}, {port: http, protocol: UDP}]}]"},
			[]string{in, "any > 1.6", "any > 1.3 6:80-80", "any > 1.4 6:8080-8080"},
		},
		"a name is each destination's port": {
			[]string{ofDB + "[{to: [{ipBlock: {cidr: 10.244.2.0/24}}], ports: [{port: http}]}]"},
			[]string{out, fromOthers, "1.2 > 2.2 6:80-80", "1.2 > 2.6 6:81-81"},
		},
		"DNS is kube-dns": {
			[]string{ofDB + "[{to: [{" + clusterName + "}], ports: [{port: dns, protocol: UDP}]}]"},
			[]string{out, fromOthers, "1.2 > 10.96.0.10 17:53-53"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			objects := slices.Clone(world)
			for i, spec := range c.specs {
				policy := &networkingv1.NetworkPolicy{ObjectMeta: plantest.Meta(fmt.Sprint(i))}
				if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &policy.Spec); err != nil {
					t.Fatal(err)
				}
				objects = append(objects, policy)
			}
			ruleset := compile(objects...)
			plantest.Expect(t, "the guards", append(transcribe("in", ruleset.Ingress), transcribe("out", ruleset.Egress)...), c.want...)
		})
	}
}

func TestSpansHoldWhatWasAddedAndNotRemoved(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, base := range [][4]byte{{0, 0, 0, 0}, {255, 255, 255, 0}} {
		at := func(i int) netip.Addr { return netip.AddrFrom4([4]byte{base[0], base[1], base[2], byte(i)}) }
		var spans Spans
		var want [256]bool
		for range 500 {
			prefix, add := netip.PrefixFrom(at(random.IntN(256)), 26+random.IntN(7)), random.IntN(2) == 0
			if add {
				spans = union(append(spans, spanOf(prefix)))
			} else {
				spans = spans.without(spanOf(prefix))
			}
			for i := range want {
				if prefix.Contains(at(i)) {
					want[i] = add
				}
				if spans.contains(at(i)) != want[i] {
					t.Fatalf("after %s (added: %t), %s is wrong about %s", prefix, add, show(spans), at(i))
				}
			}
			for i := 1; i < len(spans); i++ {
				if !spans[i-1].Last.Next().Less(spans[i].First) {
					t.Fatalf("spans touch in %s", show(spans))
				}
			}
		}
	}
}
