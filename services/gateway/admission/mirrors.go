package admission

import (
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/internal/pki"
)

// reportsService reports whether an agent is writing the mirror of one of Wherry's services. That
// states a fact, which no LimitRange, policy or webhook could change.
func reportsService(tx *pipeline.Tx, attempt pipeline.Attempt) bool {
	pod, isPod := attempt.Object.(*corev1.Pod)
	if !isPod || !mirror.OfService(pod) {
		return false
	}
	_, user := tx.Caller()
	_, isAgent := user.AgentOf()
	return isAgent
}

// keepServicesReadOnly refuses to make, enter or edit the mirror of one of Wherry's services.
func keepServicesReadOnly(r request) (err error) {
	if r.Kind != kinds.Pod {
		return nil
	}
	var pod *corev1.Pod
	switch _, user := r.tx.Caller(); {
	case r.Operation == admissionv1.Create:
		// No quota would count it.
		if made, isPod := r.Object.(*corev1.Pod); isPod && mirror.OfService(made) {
			return r.forbid("only a node's agent can create the mirror of one of Wherry's own services")
		}
	case r.Operation == admissionv1.Connect:
		pod, err = pipeline.Peek[*corev1.Pod](r.tx, kinds.Pod, r.Namespace, r.Name)
	// The controller marks the pods of a lost node, and takes finalizers off.
	case r.Operation == admissionv1.Update && user.Name != pki.Controller.Name:
		pod, _ = r.Old.(*corev1.Pod)
	}
	if pod == nil || !mirror.OfService(pod) {
		return err
	}
	return r.forbid("it is a read-only mirror of one of Wherry's own services, and has only a log; " +
		"`wherry store` shows what is stored, `wherry config` the settings, and `wherry node rules` a node's rules")
}
