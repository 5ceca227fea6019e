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

// OfService returns the number that one of a Service's ports has on the host, or 0.
func OfService(service *corev1.Service, port corev1.ServicePort) int32 {
	switch {
	case service.Spec.Type == corev1.ServiceTypeNodePort:
		return port.NodePort
	case service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil:
		return port.Port
	}
	return 0
}

// NodePortProblems returns why the ports of a NodePort Service are closed on the host, and whether
// an agent has yet to tell of any of them.
func NodePortProblems(service *corev1.Service, nodes []*corev1.Node) (problems []string, pending bool) {
	for _, node := range nodes {
		if _, opens := node.Annotations[Annotation]; !opens || service.Spec.Type != corev1.ServiceTypeNodePort {
			continue
		}
		reported := Of(node)
		for _, port := range service.Spec.Ports {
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
