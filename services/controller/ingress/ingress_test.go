package ingress

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/ingresses"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func TestAnIngressIsToldOfItsAddressAndItsFaults(t *testing.T) {
	w := plantest.New(t, Controller)
	w.KeepEvents = true
	plantest.Put(w, &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: "ours"}, Spec: networkingv1.IngressClassSpec{Controller: ingresses.Controller}})
	node := plantest.Put(w, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}})
	put := func(name, class string, port int32) *networkingv1.Ingress {
		return plantest.Put(w, &networkingv1.Ingress{ObjectMeta: plantest.Meta(name), Spec: networkingv1.IngressSpec{
			IngressClassName: &class,
			DefaultBackend:   &networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "web", Port: networkingv1.ServiceBackendPort{Number: port}}},
		}})
	}
	first := put("first", "ours", 80)
	expect := func(when string, want ...string) {
		t.Helper()
		w.Settle()
		got := w.Events()
		for _, address := range plantest.Current(w, first).Status.LoadBalancer.Ingress {
			for _, port := range address.Ports {
				got = append(got, fmt.Sprint(address.IP, " ", port.Port))
			}
		}
		plantest.Expect(t, when, got, want...)
	}
	report := func(secure string) {
		plantest.Edit(w, node, func(node *corev1.Node) {
			node.Annotations = map[string]string{hostports.Annotation: hostports.Format([]hostports.Port{
				{Ingress: "https", Address: "127.0.0.1", Port: 8843, Problem: secure}, {Ingress: "http", Address: "127.0.0.1", Port: 8880},
			})}
		})
	}
	const plain = "127.0.0.1 8880"
	expect("at first", `ServiceNotFound: the Service "web" does not exist`)
	plantest.Put(w, &corev1.Service{ObjectMeta: plantest.Meta("web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80, Protocol: corev1.ProtocolTCP}}}})
	report("It is taken.")
	expect("with a taken port that it does not need", plain)
	plantest.Edit(w, first, func(i *networkingv1.Ingress) { i.Spec.TLS = []networkingv1.IngressTLS{{SecretName: "key"}} })
	expect("with TLS", "PortUnavailable: It is taken.", `SecretNotFound: the Secret "key" does not exist, so a self-signed certificate is served`, plain)
	report("")
	put("foreign", "theirs", 81)
	expect("beside another class", plain, "127.0.0.1 8843")
	put("second", "ours", 81)
	expect("with a rival", `PortNotFound: the Service "web" has no TCP port 81`, "Conflict: the default backend of any host is taken by Ingress default/first", plain, "127.0.0.1 8843")
	plantest.Edit(w, first, func(i *networkingv1.Ingress) { i.Spec.IngressClassName = new("theirs") })
	expect("in another class")
	plantest.Edit(w, first, func(i *networkingv1.Ingress) {
		i.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: "127.0.0.1", Ports: []networkingv1.IngressPortStatus{{Port: 80}}}}
	})
	expect("with that class's address", "127.0.0.1 80")
}
