package rules

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// warmUp is how long a container may go without listening before that is worth a finding.
const warmUp = 10 * time.Second

// probe is one of a container's probes. Its kind is readiness, liveness or startup.
type probe struct {
	*corev1.Probe
	kind string
}

// port returns the port that it connects to, or 0, and the path of that field in the probe.
func (p probe) port(c container) (number int32, path string) {
	var port intstr.IntOrString
	switch {
	case p.HTTPGet != nil && p.HTTPGet.Host == "":
		port, path = p.HTTPGet.Port, "/httpGet/port"
	case p.TCPSocket != nil && p.TCPSocket.Host == "":
		port, path = p.TCPSocket.Port, "/tcpSocket/port"
	case p.GRPC != nil:
		port, path = intstr.FromInt32(p.GRPC.Port), "/grpc/port"
	}
	return resolve(port, corev1.ProtocolTCP, c.Ports), path
}

func (p probe) String() string {
	what := ""
	switch {
	case p.HTTPGet != nil:
		what = fmt.Sprintf("GET %s on port %s", p.HTTPGet.Path, &p.HTTPGet.Port)
	case p.TCPSocket != nil:
		what = "a connection to port " + p.TCPSocket.Port.String()
	case p.GRPC != nil:
		what = fmt.Sprint("gRPC on port ", p.GRPC.Port)
	case p.Exec != nil:
		what = strings.Join(p.Exec.Command, " ")
	}
	return fmt.Sprintf("%s probe (%s)", p.kind, what)
}

// answerTo returns the Event of a probe's latest failure after some time, or nil.
func (e *Evidence) answerTo(c container, p probe, after metav1.Time) *corev1.Event {
	if event := e.lastEventOf(c, "Unhealthy", capital(p.kind)+" probe failed"); event != nil && !event.LastTimestamp.Before(&after) {
		return event
	}
	return nil
}

func killedByProbe(e *Evidence, c container) []Finding {
	for _, p := range []probe{{c.StartupProbe, "startup"}, {c.LivenessProbe, "liveness"}} {
		kill := e.lastEventOf(c, "Killing", "failed "+p.kind+" probe")
		if p.Probe == nil || kill == nil {
			continue
		}
		var fall Finding
		var began metav1.Time
		// A kill in the second in which the next run began was the last run's.
		if end, up := e.downfall(c), c.status.State.Running; up != nil && kill.LastTimestamp.After(up.StartedAt.Time) {
			began = up.StartedAt
		} else if end != nil && kill.LastTimestamp.After(end.StartedAt.Time) {
			began, fall = end.StartedAt, e.fall(c, end)
		} else {
			continue
		}
		f := e.probeFailure(c, p, e.answerTo(c, p, began), "so the container is killed"+c.restarts())
		if f.Layer == running {
			f.Outlook, f.Seen = fall.Outlook, fall.Seen
		}
		return []Finding{f}
	}
	return nil
}

func failingProbe(e *Evidence, c container) []Finding {
	up := c.status.State.Running
	p, so := probe{c.ReadinessProbe, "readiness"}, "so the pod gets no traffic"
	switch {
	case up == nil || c.init:
		return nil
	case c.StartupProbe != nil && (c.status.Started == nil || !*c.status.Started):
		p, so = probe{c.StartupProbe, "startup"}, "so the container does not count as started"
	case c.status.Ready || c.ReadinessProbe == nil:
		return nil
	}
	answer := e.answerTo(c, p, up.StartedAt)
	f := e.probeFailure(c, p, answer, so)
	probed := e.upFor(c) - time.Duration(p.InitialDelaySeconds)*time.Second
	sockets, known := e.Sockets[c.pod.UID]
	switch silent := known && len(sockets) == 0 && p.Exec == nil; {
	case f.Layer == networking && probed > 0:
	case answer == nil && probed < warmUp+time.Duration(p.PeriodSeconds*p.SuccessThreshold+p.TimeoutSeconds)*time.Second,
		silent && (p.kind == "startup" || e.upFor(c) < warmUp):
		f = Finding{Layer: running, Reason: "Starting", Outlook: Underway, Message: fmt.Sprintf("%s is running, and its %s has not passed yet.", c.title(), p)}
	}
	return []Finding{f}
}

// probeFailure looks at what the pod listens on to see whether the probe or the program is wrong.
func (e *Evidence) probeFailure(c container, p probe, answer *corev1.Event, so string) Finding {
	f := Finding{
		Layer: running, Reason: capital(p.kind) + "ProbeFailed", Message: fmt.Sprintf("The %s of %s fails, %s.", p, c, so),
		Fix: advise("Correct the probe, or whatever keeps the program from passing it. Its log may say:", kubectl(c.pod.Namespace, "logs", c.pod.Name, "-c", c.Name)),
	}
	said := ""
	if answer != nil {
		said, f.Quote = answer.Message, quote(answer.Message)
	}
	port, path := p.port(c)
	heard := e.listen(c.pod, corev1.ProtocolTCP, port)
	if port == 0 || c.status.State.Running == nil {
		heard = hearing{}
	}
	switch field := "/" + p.kind + "Probe"; {
	case heard.loopback.IsValid():
		f = e.boundToLoopback(c.pod, heard, "its "+p.kind+" probe")
		f.Quote = quote(said)
	case heard.closed && len(heard.others) > 0:
		f.Message += fmt.Sprintf(" Nothing listens on port %d: %s.", port, heard)
		likely := heard.likeliest(c.pod, port)
		f.Fix = e.editContainer(c, fmt.Sprintf("Probe port %d", likely), set(field+path, likely))
	case saysAny(said, "connection refused"):
		f.Fix.Advice = fmt.Sprintf("Make the program listen on port %d, or give it longer to start with a startupProbe. Its log may say what it waits for:", port)
	case saysAny(said, "statuscode: 404"):
		f.Fix = e.editContainer(c, "Give the probe a path that the server has")
	case saysAny(said, "timed out", "deadline exceeded", "i/o timeout"):
		f.Fix = e.editContainer(c, "If the program is only slow, give it longer to answer", set(field+"/timeoutSeconds", 5*p.TimeoutSeconds))
	}
	f.Message += e.egressNote(c.pod)
	return f
}

func readinessGates(_ *Evidence, pod *corev1.Pod) []Finding {
	ready := podCondition(pod, corev1.PodReady)
	if ready.Reason != "ReadinessGatesNotReady" {
		return nil
	}
	return []Finding{{
		Layer: configuration, Reason: ready.Reason, Message: "Its containers are ready, but a readiness gate is closed.", Quote: quote(ready.Message),
		Fix: advise("Run the controller that sets that condition, or take the gate out of spec.readinessGates."),
	}}
}
