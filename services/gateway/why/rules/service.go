package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/progress"
	"wherry.dev/wherry/services/gateway/spelling"
	"wherry.dev/wherry/services/internal/hostports"
)

func closedLoadBalancer(_ *Evidence, service *corev1.Service) []Finding {
	c := meta.FindStatusCondition(service.Status.Conditions, hostports.Condition)
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer || c == nil || c.Status != metav1.ConditionFalse {
		return nil
	}
	f := Finding{Layer: networking, Reason: c.Reason, Message: "Its port is not open on the host.", Quote: quote(c.Message), Fix: describe(service)}
	if _, advice, ok := strings.Cut(c.Message, ": "); ok && !strings.Contains(advice, ": ") {
		f.Fix = advise(capital(advice))
	}
	return []Finding{f}
}

// serving returns the pods to which a Service is to send, now and after any rollout.
func (e *Evidence) serving(service *corev1.Service) []*corev1.Pod {
	return slices.DeleteFunc(e.backends(service), func(pod *corev1.Pod) bool { return !progress.PodReady(pod) || e.Superseded[pod.UID] })
}

func targetPorts(e *Evidence, service *corev1.Service) (findings []Finding) {
	// A headless Service leads to addresses, and its ports are only a notice.
	if service.Spec.ClusterIP == corev1.ClusterIPNone && service.UID != e.Asked {
		return nil
	}
	pods := e.serving(service)
	for i, port := range service.Spec.Ports {
		named := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return resolve(port.TargetPort, port.Protocol, portsOf(pod)) == 0 })
		if len(pods) > 0 && len(named) == 0 {
			findings = append(findings, e.unnamedPort(service, i, pods[0]))
		}
		for _, pod := range named {
			if found := e.closedPort(service, i, pod); found != nil {
				findings = append(findings, found...)
				break
			}
		}
	}
	return findings
}

func retarget(service *corev1.Service, i int, to any) Fix {
	return advise(fmt.Sprintf("Send it to port %v:", to), patch(service, set(fmt.Sprintf("/spec/ports/%d/targetPort", i), to)))
}

func (e *Evidence) unnamedPort(service *corev1.Service, i int, pod *corev1.Pod) Finding {
	port := service.Spec.Ports[i]
	var names []string
	for _, declared := range portsOf(pod) {
		if declared.Name != "" && declared.Protocol == port.Protocol {
			names = append(names, declared.Name)
		}
	}
	f := Finding{
		Layer: networking, Reason: "TargetPortNotDeclared", Outlook: Stuck, Part: fmt.Sprint(i),
		Message: fmt.Sprintf("Its port %d leads to the targetPort %q, and %s has no %s port of that name", port.Port, port.TargetPort.StrVal, Ref(pod), port.Protocol),
		Fix:     advise("Give the container's port that name, or set the targetPort to a number."),
	}
	nearest, heard := spelling.Nearest(port.TargetPort.StrVal, names), e.listen(pod, port.Protocol, 0)
	switch {
	case len(names) == 1 || nearest != "":
		f.Message, f.Fix = f.Message+", only "+listed(names), retarget(service, i, cmp.Or(nearest, names[0]))
	case len(heard.others) > 0:
		f.Message, f.Fix = f.Message+"; "+heard.String(), retarget(service, i, heard.likeliest(pod, port.Port))
	}
	f.Message += "."
	return f
}

func (e *Evidence) closedPort(service *corev1.Service, i int, pod *corev1.Pod) []Finding {
	port := service.Spec.Ports[i]
	number := resolve(port.TargetPort, port.Protocol, portsOf(pod))
	heard := e.listen(pod, port.Protocol, number)
	if !heard.closed || slices.ContainsFunc(containersOf(pod), func(c container) bool { return e.downfall(c) != nil }) {
		return nil
	}
	if heard.loopback.IsValid() {
		return []Finding{e.boundToLoopback(pod, heard, "what "+Ref(service)+" sends there")}
	}
	f := Finding{
		Layer: networking, Reason: "TargetPortClosed", Part: fmt.Sprint(i),
		Message: fmt.Sprintf("Its port %d leads to the targetPort %d of %s, where nothing listens for %s: %s.", port.Port, number, Ref(pod), port.Protocol, heard),
		Fix:     advise(fmt.Sprintf("Make the program listen on port %d. Its log may say why it does not:", number), kubectl(pod.Namespace, "logs", pod.Name, "--all-containers")),
	}
	declared := slices.ContainsFunc(portsOf(pod), func(p corev1.ContainerPort) bool { return p.ContainerPort == number })
	// A program that has opened one port may be about to open another, unless a probe says that it is done.
	probed, age := !slices.ContainsFunc(containersOf(pod), container.unprobed), e.age(pod)
	switch elsewhere := len(heard.others) > 0; {
	case !probed && (elsewhere && age < recovery || !elsewhere && age < warmUp):
		return []Finding{{Layer: networking, Reason: "Starting", Outlook: Underway, Message: fmt.Sprintf("Nothing listens on port %d of %s yet.", number, Ref(pod))}}
	case elsewhere:
		f.Fix = retarget(service, i, heard.likeliest(pod, number))
		if !declared && (probed && age >= recovery || age >= warmUp) {
			f.Outlook = Stuck
		}
	}
	// A Service that has other ports may well serve on those.
	if slices.ContainsFunc(service.Spec.Ports, func(other corev1.ServicePort) bool {
		return !e.listen(pod, other.Protocol, resolve(other.TargetPort, other.Protocol, portsOf(pod))).closed
	}) {
		f.Outlook = Tolerable
	}
	return []Finding{f}
}
