// Package hostports is how the agent that opens LoadBalancer ports on a host tells the
// controller about them: an annotation on its Node.
package hostports

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Annotation holds a JSON list of Port.
const Annotation = "wherry.dev/host-ports"

// Port is the state of one port of one Service on the host.
type Port struct {
	Service  types.UID       `json:"service"`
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

// Condition is the type of the Service condition that says whether its ports are open on the
// host. When it is False, its message says why.
const Condition = "HostPortsOpen"
