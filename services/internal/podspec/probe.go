package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

func (s scope) validateProbesAndHooks(at check.Field, c *corev1.Container) {
	for name, probe := range probes(c) {
		at := at.Child(name)
		validateProbe(at, probe)
		isReadiness := name == "readinessProbe"
		if isReadiness && probe.TerminationGracePeriodSeconds != nil {
			at.Child("terminationGracePeriodSeconds").Invalid(*probe.TerminationGracePeriodSeconds, "a readiness probe never stops a container")
		}
		if !isReadiness && probe.SuccessThreshold != 1 {
			at.Child("successThreshold").Invalid(probe.SuccessThreshold, "must be 1")
		}
	}
	for name, hook := range hooks(c) {
		s.validateHook(at.Child("lifecycle", name), hook)
	}
}

func validateProbe(at check.Field, probe *corev1.Probe) {
	action := &choice{at: at}
	option(action, "exec", probe.Exec, validateExec)
	option(action, "httpGet", probe.HTTPGet, validateHTTPGet)
	option(action, "tcpSocket", probe.TCPSocket, validateTCPSocket)
	option(action, "grpc", probe.GRPC, func(at check.Field, grpc *corev1.GRPCAction) { at.Child("port").Port(grpc.Port) })
	if action.chosen == "" {
		at.Required("needs one of exec, httpGet, tcpSocket and grpc")
	}
	check.NotNegative(at.Child("initialDelaySeconds"), &probe.InitialDelaySeconds)
	check.NotNegative(at.Child("timeoutSeconds"), &probe.TimeoutSeconds)
	check.NotNegative(at.Child("periodSeconds"), &probe.PeriodSeconds)
	check.NotNegative(at.Child("successThreshold"), &probe.SuccessThreshold)
	check.NotNegative(at.Child("failureThreshold"), &probe.FailureThreshold)
	check.Positive(at.Child("terminationGracePeriodSeconds"), probe.TerminationGracePeriodSeconds)
}

func (s scope) validateHook(at check.Field, hook *corev1.LifecycleHandler) {
	action := &choice{at: at}
	option(action, "exec", hook.Exec, validateExec)
	option(action, "httpGet", hook.HTTPGet, validateHTTPGet)
	option(action, "tcpSocket", hook.TCPSocket, validateTCPSocket)
	option(action, "sleep", hook.Sleep, func(at check.Field, sleep *corev1.SleepAction) {
		check.Between(at, &sleep.Seconds, 0, ptr.Deref(s.spec.TerminationGracePeriodSeconds, 0))
	})
	if action.chosen == "" {
		at.Required("needs one of exec, httpGet and sleep")
	}
}

func validateExec(at check.Field, exec *corev1.ExecAction) {
	at.Child("command").NotEmpty(len(exec.Command))
}

func validateHTTPGet(at check.Field, get *corev1.HTTPGetAction) {
	at.Child("port").PortOrName(get.Port)
	check.OneOf(at.Child("scheme"), &get.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
	for _, header := range get.HTTPHeaders {
		at.Child("httpHeaders").Format(header.Name, validation.IsHTTPHeaderName)
	}
}

func validateTCPSocket(at check.Field, socket *corev1.TCPSocketAction) {
	at.Child("port").PortOrName(socket.Port)
}
