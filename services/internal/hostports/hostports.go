// Package hostports is how the agent that opens LoadBalancer ports on a host tells the
// controller about them: an annotation on its Node. It also says which of a pod's ports are opened.
package hostports

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Annotation holds a JSON list of Port.
const Annotation = "wherry.dev/host-ports"

// Port is the state of one port of one Service or pod on the host.
type Port struct {
	Service types.UID `json:"service,omitempty"`
	// Pod is the namespace and name of a pod that has this hostPort.
	Pod      string          `json:"pod,omitempty"`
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

// Wanted returns the ports that a pod of the proxies' view asks for on its node. One that is meant
// for a single hostIP is left out, because it would be opened more widely than that.
func Wanted(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.HostPort != 0 && !Narrowed(port) {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// Narrowed reports whether a hostPort is for one address only.
func Narrowed(port corev1.ContainerPort) bool {
	return port.HostPort != 0 && port.HostIP != "" && port.HostIP != "0.0.0.0"
}

// Condition is the type of the Service condition that says whether its ports are open on the
// host. When it is False, its message says why.
const Condition = "HostPortsOpen"
