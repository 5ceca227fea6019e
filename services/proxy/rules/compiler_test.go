package rules

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

// anyObject draws from so few names, addresses and ports that objects often want the same.
func anyObject(chance *rand.Rand) cache.Object {
	n := chance.IntN(3)
	address := func() string { return fmt.Sprintf("10.244.%d.%d", 1+chance.IntN(2), 2+chance.IntN(2)) }
	switch chance.IntN(8) {
	case 0, 1:
		s := service(fmt.Sprint("s", n), fmt.Sprint("10.96.0.", 2+n), corev1.ServicePort{Port: 80, Protocol: corev1.ProtocolTCP, NodePort: int32(chance.IntN(2) * (30080 + n))})
		s.CreationTimestamp, s.Spec.ExternalIPs = metav1.Unix(chance.Int64N(2), 0), []string{"192.0.2.1", "172.30.0.11"}[:chance.IntN(3)]
		if chance.IntN(2) == 0 {
			s.Spec.SessionAffinity, s.Spec.ExternalTrafficPolicy = corev1.ServiceAffinityClientIP, corev1.ServiceExternalTrafficPolicyLocal
		}
		return s
	case 2, 3, 4:
		return slice(fmt.Sprint("e", n), fmt.Sprint("s", chance.IntN(3)), http, address()+"~", address()+[]string{"", "!"}[chance.IntN(2)])
	case 5:
		return pod(fmt.Sprint("p", n), address(), "a", corev1.ContainerPort{ContainerPort: 8080, Protocol: corev1.ProtocolTCP, HostPort: []int32{0, 80, 30080}[chance.IntN(3)]})
	case 6:
		return &networkingv1.NetworkPolicy{ObjectMeta: plantest.Meta("closed"), Spec: networkingv1.NetworkPolicySpec{
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}, Ingress: []networkingv1.NetworkPolicyIngressRule{{}},
		}}
	}
	return node(fmt.Sprint("node-", 1+n%2), fmt.Sprintf("10.244.%d.0/24", 1+n%2), fmt.Sprint("172.30.0.", 11+n))
}

// amend does to one of a ruleset's maps what the kernel does, and checks that the change starts from what it has.
func amend[V any](t *testing.T, held, before, after map[Frontend]V) map[Frontend]V {
	for frontend, was := range before {
		if !reflect.DeepEqual(held[frontend], was) {
			t.Fatalf("%s is %v, and the change starts from %v", frontend, held[frontend], was)
		}
		delete(held, frontend)
	}
	maps.Copy(held, after)
	return held
}

func TestChangesAddUpToTheWholeRuleset(t *testing.T) {
	plantest.Seeds(t, 30, func(t *testing.T, chance *rand.Rand) {
		var state cache.State
		var held Ruleset
		c := Compiler{Node: Node{Name: "node-1", Address: netip.MustParsePrefix("172.30.0.11/24")}}
		for step := range 100 {
			for range 1 + chance.IntN(3) {
				object := anyObject(chance)
				ref := cache.RefOf(object)
				if chance.IntN(5) == 0 {
					object = nil
				}
				c.Notice([]cache.Change{state.Set(ref, object, cache.Stamp{})})
			}
			if change, changed := c.Next(&state); changed {
				next := change.After
				if before := change.Before; before != nil {
					next.Backends = amend(t, held.Backends, before.Backends, next.Backends)
					next.Local, next.Affinity = amend(t, held.Local, before.Local, next.Local), amend(t, held.Affinity, before.Affinity, next.Affinity)
				}
				held = next
			}
			if want := Compile(&state, c.Node); !reflect.DeepEqual(held, want) {
				t.Fatalf("after step %d the rules are\n%+v, want\n%+v", step, held, want)
			}
		}
	})
}
