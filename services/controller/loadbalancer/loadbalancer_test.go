package loadbalancer

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func TestTheStatusFollowsTheAgentsReport(t *testing.T) {
	w := plantest.New(t, Controller)
	service := plantest.Put(w, &corev1.Service{ObjectMeta: plantest.Meta("dns"), Spec: corev1.ServiceSpec{
		Type:  corev1.ServiceTypeLoadBalancer,
		Ports: []corev1.ServicePort{{Port: 53, Protocol: corev1.ProtocolTCP, NodePort: 30001}, {Port: 53, Protocol: corev1.ProtocolUDP, NodePort: 30002}},
	}})
	node := plantest.Put(w, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}})
	annotate := func(text string) {
		plantest.Edit(w, node, func(node *corev1.Node) { node.Annotations = map[string]string{hostports.Annotation: text} })
	}
	report := func(ports ...hostports.Port) { annotate(hostports.Format(ports)) }
	expect := func(when string, want ...string) {
		t.Helper()
		w.Settle()
		got, status := w.Events(), plantest.Current(w, service).Status
		for _, ingress := range status.LoadBalancer.Ingress {
			got = append(got, ingress.IP)
		}
		for _, condition := range status.Conditions {
			got = append(got, condition.Type+"="+string(condition.Status))
		}
		plantest.Expect(t, when, got, want...)
	}
	tcp := hostports.Port{Service: service.UID, Address: "127.0.0.1", Port: 53, Protocol: corev1.ProtocolTCP, NodePort: 30001}
	udp := hostports.Port{Service: service.UID, Address: "127.0.0.1", Port: 53, Protocol: corev1.ProtocolUDP, NodePort: 30002}
	taken, foreign := udp, udp
	taken.Problem, foreign.Service = "Port 53 is taken.", "another"
	open := []string{"EnsuredLoadBalancer: Ensured load balancer", "127.0.0.1", "HostPortsOpen=True"}

	expect("at first")
	report(tcp, foreign)
	expect("with one of two ports")
	report(tcp, taken)
	expect("with a taken port", "SyncLoadBalancerFailed: Port 53 is taken.", "HostPortsOpen=False")
	report(tcp, udp)
	expect("with both ports", open...)
	annotate("{garbled")
	expect("with a garbled report")
	report(tcp, udp)
	expect("with both ports again", open...)
	plantest.Edit(w, service, func(s *corev1.Service) { s.Spec.Ports[1].NodePort = 30003 })
	expect("with a report about an earlier spec")
	udp.NodePort = 30003
	report(tcp, udp)
	expect("once the agent has caught up", open...)
	w.KeepEvents = true
	report(tcp, udp, hostports.Port{Service: service.UID, Port: 30001, Protocol: corev1.ProtocolTCP, NodePort: 30001, Problem: "Port 30001 is taken."})
	expect("with a taken node port", "PortUnavailable: Port 30001 is taken.", "127.0.0.1", "HostPortsOpen=True")
	plantest.Edit(w, service, func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort })
	expect("as a NodePort Service")

	plantest.Edit(w, service, func(s *corev1.Service) {
		s.Spec.Type, s.Spec.LoadBalancerClass = corev1.ServiceTypeLoadBalancer, new("example.com/other")
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}
	})
	expect("with another implementation", "192.0.2.1")
}
