// Package hostports is how the agent that opens ports on a host tells the controller about them: an
// annotation on its Node. It also says which of a pod's ports are opened.
package hostports

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Annotation holds a JSON list of Port.
const Annotation = "wherry.dev/host-ports"

// Port is the state of one port of one Service or pod, or of all Ingresses, on the host.
type Port struct {
	Service types.UID `json:"service,omitempty"`
	// Pod is the namespace and name of a pod that has this hostPort.
	Pod string `json:"pod,omitempty"`
	// Ingress is "http" or "https" for the ports of the Ingresses.
	Ingress string `json:"ingress,omitempty"`
	// Oldest is the oldest Ingress that the agent knew of. If that has gone, the port may be closing.
	Oldest   types.UID       `json:"oldest,omitempty"`
	Address  string          `json:"address"`
	Port     int32           `json:"port"`
	Protocol corev1.Protocol `json:"protocol"`
	// NodePort is where the forwarder relays to.
	NodePort int32 `json:"nodePort"`
	// Problem says why the port is not open and what to do. It is empty when the port is open.
	Problem string `json:"problem,omitempty"`
}

// Of returns the ports that a node reports. An annotation that somebody has garbled counts as
// none, and the agent writes it again.
func Of(node *corev1.Node) []Port {
	var ports []Port
	if json.Unmarshal([]byte(node.Annotations[Annotation]), &ports) != nil {
		return nil
	}
	return ports
}

// Format returns the annotation's value for ports.
func Format(ports []Port) string {
	if len(ports) == 0 {
		return "[]"
	}
	text, _ := json.Marshal(ports) // Strings and numbers always encode.
	return string(text)
}

// OfService returns the ports that a Service asks for on the host: those of its balancer, if that
// is the built-in one, and then its node ports.
func OfService(service *corev1.Service) (ports []Port) {
	if isBalanced(service) {
		for _, port := range service.Spec.Ports {
			ports = append(ports, Port{Service: service.UID, Port: port.Port, Protocol: port.Protocol, NodePort: port.NodePort})
		}
	}
	return append(ports, nodePortsOf(service)...)
}

func isBalanced(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
}

// nodePortsOf leaves out one that the balancer opens under the same number.
func nodePortsOf(service *corev1.Service) (ports []Port) {
	for _, port := range service.Spec.Ports {
		if port.NodePort != 0 && (port.NodePort != port.Port || !isBalanced(service)) {
			ports = append(ports, Port{Service: service.UID, Port: port.NodePort, Protocol: port.Protocol, NodePort: port.NodePort})
		}
	}
	return ports
}

// NodePortProblems returns why a Service's node ports are closed on the host, and whether
// an agent has yet to tell of any of them.
func NodePortProblems(service *corev1.Service, nodes []*corev1.Node) (problems []string, pending bool) {
	for _, node := range nodes {
		if _, opens := node.Annotations[Annotation]; !opens {
			continue
		}
		reported := Of(node)
		for _, port := range nodePortsOf(service) {
			i := slices.IndexFunc(reported, func(p Port) bool {
				return p.Service == service.UID && p.Port == port.NodePort && p.Protocol == port.Protocol
			})
			if i < 0 {
				pending = true
			} else if reported[i].Problem != "" {
				problems = append(problems, reported[i].Problem)
			}
		}
	}
	return problems, pending
}

// OfIngresses returns the state of the Ingresses' ports on each host.
func OfIngresses(nodes []*corev1.Node) (ports []Port) {
	for _, node := range nodes {
		ports = append(ports, slices.DeleteFunc(Of(node), func(port Port) bool { return port.Ingress == "" })...)
	}
	return ports
}

// Wanted returns the ports that a pod of the proxies' view asks for on its node.
func Wanted(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// Narrowed reports whether a hostPort is for one address of its node only, and so not for the host.
func Narrowed(port corev1.ContainerPort) bool {
	return port.HostPort != 0 && port.HostIP != "" && port.HostIP != "0.0.0.0"
}

// Condition is the type of the Service condition that says whether its ports are open on the
// host. When it is False, its message says why.
const Condition = "HostPortsOpen"
