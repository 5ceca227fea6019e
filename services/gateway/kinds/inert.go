package kinds

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// gap is a kind, or a field of one, that Wherry stores and does not act on.
type gap struct {
	kind string
	// field is empty where the gap is the whole kind.
	field  string
	effect string
	// used reports whether an object has the field. It is nil where the gap is the whole kind.
	used func(Object) bool
}

// The effects that several gaps share.
const (
	noPods         = "No pods are started for it."
	noVolumes      = "No persistent volume is made, bound or mounted."
	noDevices      = "No devices are allocated."
	noAdmission    = "No request is checked or changed by it."
	noFlowControl  = "Requests are not queued by priority."
	noCertificates = "No certificate is issued or mounted."
	notStarted     = "The pod is not started."
	runsWithout    = "The pod runs without it."
	anyEndpoint    = "Each connection goes to any ready endpoint."
)

// gaps is all that has no effect. docs/compatibility.md has the same table, and a test compares them.
var gaps = slices.Concat(
	wholeKinds(noPods, "StatefulSet", "DaemonSet", "Job", "CronJob", "ReplicationController"),
	wholeKinds("No workload is scaled by it.", "HorizontalPodAutoscaler"),
	wholeKinds("It protects no pod.", "PodDisruptionBudget"),
	wholeKinds("No pod is evicted to make room for one of a higher priority.", "PriorityClass"),
	wholeKinds("A pod that names it is not started.", "RuntimeClass"),
	wholeKinds("It is not enforced.", "LimitRange", "ResourceQuota", "NetworkPolicy"),
	wholeKinds("No requests are routed by it; use a Service of the type LoadBalancer.", "Ingress", "IngressClass"),
	wholeKinds("Services get their addresses from one fixed range.", "IPAddress", "ServiceCIDR"),
	wholeKinds(noVolumes, "PersistentVolumeClaim", "PersistentVolume", "StorageClass", "VolumeAttributesClass",
		"VolumeAttachment", "CSIDriver", "CSINode", "CSIStorageCapacity"),
	wholeKinds(noDevices, "DeviceClass", "DeviceTaintRule", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"),
	wholeKinds(noCertificates, "CertificateSigningRequest", "ClusterTrustBundle", "PodCertificateRequest"),
	wholeKinds(noAdmission, "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "ValidatingAdmissionPolicy",
		"ValidatingAdmissionPolicyBinding", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"),
	wholeKinds(noFlowControl, "FlowSchema", "PriorityLevelConfiguration"),
	wholeKinds("No object is written again.", "StorageVersionMigration"),
	[]gap{
		inService("sessionAffinity", anyEndpoint, func(s *corev1.ServiceSpec) bool { return s.SessionAffinity == corev1.ServiceAffinityClientIP }),
		inService("internalTrafficPolicy", anyEndpoint, func(s *corev1.ServiceSpec) bool {
			return is(s.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyLocal)
		}),
		inService("externalTrafficPolicy", anyEndpoint, func(s *corev1.ServiceSpec) bool {
			return s.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
		}),
		inService("trafficDistribution", anyEndpoint, func(s *corev1.ServiceSpec) bool { return s.TrafficDistribution != nil }),
		inService("externalIPs", "Nothing listens on these addresses.", func(s *corev1.ServiceSpec) bool { return len(s.ExternalIPs) > 0 }),
		inService("loadBalancerIP", "The ports open on the host's address.", func(s *corev1.ServiceSpec) bool { return s.LoadBalancerIP != "" }),
		inService("loadBalancerSourceRanges", "They are not enforced, so the ports open only on a loopback address.", func(s *corev1.ServiceSpec) bool {
			return len(s.LoadBalancerSourceRanges) > 0
		}),
		inService("ports[].protocol", "SCTP is not carried.", func(s *corev1.ServiceSpec) bool {
			return slices.ContainsFunc(s.Ports, func(p corev1.ServicePort) bool { return p.Protocol == corev1.ProtocolSCTP })
		}),
		{"Secret", "type", "No token is written into a service account's Secret.", func(o Object) bool {
			return o.(*corev1.Secret).Type == corev1.SecretTypeServiceAccountToken
		}},
		{"ClusterRole", "aggregationRule", "The roles that it selects count, but are not copied into its rules.", func(o Object) bool {
			return o.(*rbacv1.ClusterRole).AggregationRule != nil
		}},
		{"Namespace", "metadata.labels", "A pod-security.kubernetes.io label is not enforced.", func(o Object) bool {
			return slices.ContainsFunc([]string{"enforce", "warn", "audit"}, func(mode string) bool {
				level := o.GetLabels()["pod-security.kubernetes.io/"+mode]
				return level != "" && level != "privileged"
			})
		}},
		{"Node", "spec.taints[].effect", "NoExecute keeps new pods away, and evicts none.", func(o Object) bool {
			return slices.ContainsFunc(o.(*corev1.Node).Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute })
		}},
	},
	podGaps,
)

func wholeKinds(effect string, kinds ...string) []gap {
	var whole []gap
	for _, kind := range kinds {
		whole = append(whole, gap{kind: kind, effect: effect})
	}
	return whole
}

func inService(field, effect string, used func(*corev1.ServiceSpec) bool) gap {
	return gap{"Service", "spec." + field, effect, func(o Object) bool { return used(&o.(*corev1.Service).Spec) }}
}

func is[V comparable](field *V, value V) bool { return field != nil && *field == value }

// gapWarnings returns a warning for each gap that an object of a kind meets.
func gapWarnings(kind string, object Object) []string {
	var warnings []string
	for _, g := range gaps {
		switch {
		case g.kind != kind:
		case g.used == nil:
			warnings = append(warnings, fmt.Sprintf("Wherry stores this %s and does not act on it. %s", kind, g.effect))
		case g.used(object):
			warnings = append(warnings, fmt.Sprintf("%s: Wherry does not support this. %s", g.field, g.effect))
		}
	}
	// The other workloads start no pods, so nothing more need be said of their templates.
	var template *corev1.PodTemplateSpec
	switch workload := object.(type) {
	case *appsv1.Deployment:
		template = &workload.Spec.Template
	case *appsv1.ReplicaSet:
		template = &workload.Spec.Template
	default:
		return warnings
	}
	for _, warning := range gapWarnings("Pod", &corev1.Pod{Spec: template.Spec}) {
		warnings = append(warnings, "spec.template."+warning)
	}
	return warnings
}
