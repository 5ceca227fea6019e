package servicespec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Prepare settles a Service's status and address families and, on an update, which of the values
// that the server once filled in it keeps. old is nil for a create.
func Prepare(s, old *corev1.Service) {
	spec := &s.Spec
	s.Status = corev1.ServiceStatus{}
	if old != nil {
		s.Status = old.Status
		if !isBalancer(spec) {
			s.Status.LoadBalancer = corev1.LoadBalancerStatus{}
		}
		keepAllocated(spec, &old.Spec)
		followClusterIP(spec, &old.Spec)
		dropOutdated(spec, &old.Spec)
	}
	if spec.ClusterIP != "" && len(spec.ClusterIPs) == 0 {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
	if hasClusterIP(spec) {
		settleFamilies(spec)
	} else if policy := ptr.Deref(spec.InternalTrafficPolicy, ""); policy == corev1.ServiceInternalTrafficPolicyCluster || policy == corev1.ServiceInternalTrafficPolicyLocal {
		spec.InternalTrafficPolicy = nil // Any other value is left for validation to refuse.
	}
}

// keepAllocated restores what the sender left out because it never chose it.
func keepAllocated(spec, old *corev1.ServiceSpec) {
	if hasClusterIP(spec) && hasClusterIP(old) {
		spec.ClusterIP = cmp.Or(spec.ClusterIP, old.ClusterIP)
		if len(spec.ClusterIPs) == 0 {
			spec.ClusterIPs = old.ClusterIPs
		}
		spec.IPFamilyPolicy = cmp.Or(spec.IPFamilyPolicy, old.IPFamilyPolicy)
		if ptr.Deref(spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicySingleStack && len(old.IPFamilies) > 1 && slices.Equal(spec.IPFamilies, old.IPFamilies) {
			spec.IPFamilies = old.IPFamilies[:1]
		}
	}
	if needsNodePorts(spec) && needsNodePorts(old) {
		named := nodePorts(spec)
		for i, port := range spec.Ports {
			for _, was := range old.Ports {
				if port.NodePort == 0 && port.Name == was.Name && !named.Has(was.NodePort) {
					spec.Ports[i].NodePort = was.NodePort
				}
			}
		}
	}
	if needsHealthCheck(spec) && needsHealthCheck(old) {
		spec.HealthCheckNodePort = cmp.Or(spec.HealthCheckNodePort, old.HealthCheckNodePort)
	}
}

// followClusterIP serves a client that changes clusterIP and does not know of clusterIPs.
func followClusterIP(spec, old *corev1.ServiceSpec) {
	if spec.ClusterIP != old.ClusterIP && slices.Equal(spec.ClusterIPs, old.ClusterIPs) {
		spec.ClusterIPs = nil
	}
}

// dropOutdated clears what only the old type needed, unless this update changes it too: that is a
// mistake, and is left for validation to report.
func dropOutdated(spec, old *corev1.ServiceSpec) {
	lost := func(needs func(*corev1.ServiceSpec) bool) bool { return needs(old) && !needs(spec) }
	if lost(hasClusterIP) {
		if spec.ClusterIP == old.ClusterIP && (len(spec.ClusterIPs) == 0 || slices.Equal(spec.ClusterIPs, old.ClusterIPs)) {
			spec.ClusterIP, spec.ClusterIPs = "", nil
		}
		if slices.Equal(spec.IPFamilies, old.IPFamilies) {
			spec.IPFamilies = nil
		}
		dropUnchanged(&spec.IPFamilyPolicy, old.IPFamilyPolicy)
		dropUnchanged(&spec.InternalTrafficPolicy, old.InternalTrafficPolicy)
	}
	if lost(mayHaveNodePorts) && nodePorts(old).IsSuperset(nodePorts(spec)) {
		for i := range spec.Ports {
			spec.Ports[i].NodePort = 0
		}
	}
	if lost(needsHealthCheck) && spec.HealthCheckNodePort == old.HealthCheckNodePort {
		spec.HealthCheckNodePort = 0
	}
	if lost(isBalancer) {
		dropUnchanged(&spec.AllocateLoadBalancerNodePorts, old.AllocateLoadBalancerNodePorts)
		dropUnchanged(&spec.LoadBalancerClass, old.LoadBalancerClass)
	}
	if lost(isExternal) && spec.ExternalTrafficPolicy == old.ExternalTrafficPolicy {
		spec.ExternalTrafficPolicy = ""
	}
}

func dropUnchanged[V comparable](field **V, old *V) {
	if ptr.Equal(*field, old) {
		*field = nil
	}
}

// isUnmanaged reports whether a Service is only a DNS name for endpoints that its owner lists.
// Those may be of any family, whatever the cluster has.
func isUnmanaged(spec *corev1.ServiceSpec) bool { return isHeadless(spec) && len(spec.Selector) == 0 }

func settleFamilies(spec *corev1.ServiceSpec) {
	policy := corev1.IPFamilyPolicySingleStack
	if isUnmanaged(spec) {
		policy = corev1.IPFamilyPolicyRequireDualStack
	}
	spec.IPFamilyPolicy = cmp.Or(spec.IPFamilyPolicy, &policy)
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	}
	if isUnmanaged(spec) && len(spec.IPFamilies) == 1 && *spec.IPFamilyPolicy != corev1.IPFamilyPolicySingleStack {
		other := corev1.IPv6Protocol
		if spec.IPFamilies[0] == other {
			other = corev1.IPv4Protocol
		}
		spec.IPFamilies = []corev1.IPFamily{spec.IPFamilies[0], other}
	}
}

func nodePorts(spec *corev1.ServiceSpec) sets.Set[int32] {
	ports := sets.New[int32]()
	for _, port := range spec.Ports {
		ports.Insert(port.NodePort)
	}
	return ports.Delete(0)
}
