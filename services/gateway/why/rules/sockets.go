package rules

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"wherry.dev/wherry/services/gateway/progress"
)

// hearing is what a connection to one port of a pod would meet. The zero value says nothing against it.
type hearing struct {
	// closed says that nothing listens there for other pods. loopback is what listens for the pod itself.
	closed   bool
	loopback netip.AddrPort
	// others are the ports that are open.
	others []int32
}

func (e *Evidence) listen(pod *corev1.Pod, protocol corev1.Protocol, port int32) (h hearing) {
	sockets, known := e.Sockets[pod.UID]
	if !known || protocol == corev1.ProtocolSCTP {
		return h
	}
	h.closed = true
	for _, s := range sockets {
		switch own, local := int32(s.Port()) == port, s.Addr().IsLoopback(); {
		case s.Protocol != protocol:
		case own && !local:
			return hearing{}
		case own && (!h.loopback.IsValid() || s.Addr().Is4()):
			h.loopback = s.AddrPort
		case !local:
			h.others = append(h.others, int32(s.Port()))
		}
	}
	slices.Sort(h.others)
	h.others = slices.Compact(h.others)
	return h
}

func (h hearing) String() string {
	if len(h.others) == 0 {
		return "the pod listens on no port"
	}
	var ports []string
	for _, port := range h.others {
		ports = append(ports, strconv.Itoa(int(port)))
	}
	return "the pod listens on " + listed(ports)
}

// likeliest returns the open port that was most likely meant: one that is probed, then one that is
// declared, then the one whose digits are most like those asked for.
func (h hearing) likeliest(pod *corev1.Pod, asked int32) int32 {
	declared := portsOf(pod)
	weight := func(port int32) (weight int) {
		if proven(pod, corev1.ProtocolTCP, port) {
			weight += 100
		}
		if slices.ContainsFunc(declared, func(p corev1.ContainerPort) bool { return p.ContainerPort == port }) {
			weight += 10
		}
		own, other := strconv.Itoa(int(port)), strconv.Itoa(int(asked))
		for i := 0; i < min(len(own), len(other)) && own[i] == other[i]; i++ {
			weight++
		}
		if slices.Contains([]int32{80, 3000, 8000, 8080}, port) {
			weight++
		}
		return weight
	}
	return slices.MaxFunc(h.others, func(a, b int32) int { return weight(a) - weight(b) })
}

// proven reports whether a readiness probe already shows that a port is open.
func proven(pod *corev1.Pod, protocol corev1.Protocol, port int32) bool {
	return protocol == corev1.ProtocolTCP && slices.ContainsFunc(containersOf(pod), func(c container) bool {
		if c.ReadinessProbe == nil || !c.status.Ready {
			return false
		}
		probed, _ := probe{Probe: c.ReadinessProbe}.port(c)
		return probed == port
	})
}

func portsOf(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for _, c := range containersOf(pod) {
		if !c.init {
			ports = append(ports, c.Ports...)
		}
	}
	return ports
}

// resolve returns the number of a port, or 0 if it is a name that is not declared.
func resolve(port intstr.IntOrString, protocol corev1.Protocol, declared []corev1.ContainerPort) int32 {
	for _, p := range declared {
		if port.Type == intstr.String && p.Name == port.StrVal && p.Protocol == protocol {
			return p.ContainerPort
		}
	}
	return port.IntVal
}

// age is how long the youngest of a pod's running containers has been up.
func (e *Evidence) age(pod *corev1.Pod) time.Duration {
	age := e.since(pod.CreationTimestamp)
	for _, c := range containersOf(pod) {
		if c.status.State.Running != nil {
			age = min(age, e.upFor(c))
		}
	}
	return age
}

// boundToLoopback is one problem however many ways lead to the port.
func (e *Evidence) boundToLoopback(pod *corev1.Pod, heard hearing, who string) Finding {
	workload, _ := e.workloadOf(pod)
	f := Finding{
		Layer: networking, Reason: "BoundToLoopback", Blames: pod, Cause: fmt.Sprint(workload.GetUID(), heard.loopback.Port()),
		Message: fmt.Sprintf("The server listens on %s, which only its own pod can reach, so %s is refused.", heard.loopback, who),
		Fix:     advise(fmt.Sprintf("Make the program listen on 0.0.0.0:%d. That is a setting of its own, often --host, --bind or $HOST.", heard.loopback.Port())),
	}
	if e.age(pod) >= settle {
		f.Outlook = Stuck
	}
	return f
}

// declaredPorts stands in for the readiness probe that a container lacks. Only an apply insists on
// a port, because declaring one promises nothing.
func declaredPorts(e *Evidence, pod *corev1.Pod) []Finding {
	// A Job is judged by how it ends.
	if _, state := e.workloadOf(pod); state.Idle || !progress.PodReady(pod) {
		return nil
	}
	_, known := e.Sockets[pod.UID]
	all := slices.DeleteFunc(containersOf(pod), func(c container) bool { return c.init })
	for _, c := range all {
		for _, port := range c.Ports {
			heard := e.listen(pod, port.Protocol, port.ContainerPort)
			switch {
			case !c.unprobed() || port.Protocol != corev1.ProtocolTCP:
			// A node that has stopped is known to be lost before patience runs out.
			case !known && e.Now.Sub(e.Applied) < patience:
				return []Finding{{Layer: running, Reason: "Starting", Outlook: Underway,
					Message: fmt.Sprintf("The node %s has not said whether %s listens on its port %d.", pod.Spec.NodeName, c, port.ContainerPort)}}
			// Loopback is how a pod's containers reach each other. A Service that leads there has its own rule.
			case !heard.closed, heard.loopback.IsValid() && len(all) > 1:
			case heard.loopback.IsValid():
				return []Finding{e.boundToLoopback(pod, heard, "a connection to its declared port")}
			case e.Applied.IsZero():
			case e.upFor(c) < warmUp:
				return []Finding{{Layer: networking, Reason: "Starting", Outlook: Underway,
					Message: fmt.Sprintf("%s does not listen on its port %d yet.", c.title(), port.ContainerPort)}}
			default:
				return []Finding{{
					Layer: networking, Reason: "PortNotListening", Part: c.Name,
					Message: fmt.Sprintf("%s declares port %d, and nothing listens there: %s.", c.title(), port.ContainerPort, heard),
					Fix:     e.editContainer(c, fmt.Sprintf("Make the program listen on port %d, or correct the containerPort", port.ContainerPort)),
				}}
			}
		}
	}
	return nil
}
