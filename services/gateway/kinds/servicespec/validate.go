package servicespec

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

const maxAffinitySeconds = 24 * 60 * 60

// Validate checks a prepared Service. old is nil for a create.
func Validate(root check.Field, s, old *corev1.Service) {
	at, spec := root.Child("spec"), &s.Spec
	// Like Kubernetes, say nothing of the rest until the addresses are in order.
	if hasClusterIP(spec) && !at.Passes(func() { validateClusterIPs(at, spec) }) {
		return
	}
	check.RequiredOneOf(at.Child("type"), &spec.Type,
		corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	validatePorts(at.Child("ports"), spec)
	at.Child("selector").Labels(spec.Selector)
	if isHeadless(spec) && mayHaveNodePorts(spec) {
		at.Child("clusterIPs").Index(0).Invalid(spec.ClusterIP, "a Service of type "+string(spec.Type)+" needs an address")
	}
	if !hasClusterIP(spec) {
		validateExternalName(at, spec)
	}
	for i, address := range spec.ExternalIPs {
		at.Child("externalIPs").Index(i).RoutableIP(address)
	}
	validateTraffic(at, spec)
	validateBalancer(root, s)
	if mode, found := s.Annotations[corev1.AnnotationTopologyMode]; found {
		const hints = "service.kubernetes.io/topology-aware-hints"
		if older, found := s.Annotations[hints]; found && older != mode {
			root.Child("metadata", "annotations").Key(corev1.AnnotationTopologyMode).Invalid(mode, "must agree with "+hints)
		}
	}
	if old != nil {
		validateUpdate(at, spec, &old.Spec)
	}
}

func validatePorts(at check.Field, spec *corev1.ServiceSpec) {
	if hasClusterIP(spec) && !isHeadless(spec) {
		at.NotEmpty(len(spec.Ports))
	}
	names, ports, nodePorts := check.Unique[string]{}, check.Unique[string]{}, check.Unique[string]{}
	for i, port := range spec.Ports {
		at := at.Index(i)
		if port.Name != "" {
			at.Child("name").DNSLabel(port.Name)
			names.Add(at.Child("name"), port.Name)
		} else if len(spec.Ports) > 1 {
			at.Child("name").Required("each of several ports needs a name")
		}
		at.Child("port").Port(port.Port)
		at.Child("protocol").Protocol(port.Protocol)
		at.Child("targetPort").PortOrName(port.TargetPort)
		if port.AppProtocol != nil {
			at.Child("appProtocol").QualifiedName(*port.AppProtocol)
		}
		ports.Add(at, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
		if port.NodePort == 0 {
			continue
		}
		nodePorts.Add(at.Child("nodePort"), fmt.Sprintf("%d/%s", port.NodePort, port.Protocol))
		if spec.Type == corev1.ServiceTypeClusterIP {
			at.Child("nodePort").Forbidden("needs the type NodePort or LoadBalancer")
		}
	}
}

func validateExternalName(at check.Field, spec *corev1.ServiceSpec) {
	const reason = "cannot be set for the type ExternalName"
	if len(spec.ClusterIPs) > 0 {
		at.Child("clusterIPs").Forbidden(reason)
	}
	if len(spec.IPFamilies) > 0 {
		at.Child("ipFamilies").Forbidden(reason)
	}
	if spec.IPFamilyPolicy != nil {
		at.Child("ipFamilyPolicy").Forbidden(reason)
	}
	if name := strings.TrimSuffix(spec.ExternalName, "."); at.Child("externalName").Present(name) {
		at.Child("externalName").DNSSubdomain(name)
	}
}

func validateTraffic(at check.Field, spec *corev1.ServiceSpec) {
	check.RequiredOneOf(at.Child("sessionAffinity"), &spec.SessionAffinity, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	if config := spec.SessionAffinityConfig; spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		check.Between(at.Child("sessionAffinityConfig", "clientIP", "timeoutSeconds"), config.ClientIP.TimeoutSeconds, 1, maxAffinitySeconds)
	}
	if isExternal(spec) {
		check.OneOf(at.Child("externalTrafficPolicy"), &spec.ExternalTrafficPolicy,
			corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
	} else if spec.ExternalTrafficPolicy != "" {
		at.Child("externalTrafficPolicy").Invalid(spec.ExternalTrafficPolicy, "is only for a Service that can be reached from outside")
	}
	if spec.HealthCheckNodePort != 0 && !needsHealthCheck(spec) {
		at.Child("healthCheckNodePort").Invalid(spec.HealthCheckNodePort, "is only for a LoadBalancer whose externalTrafficPolicy is Local")
	}
	if spec.HealthCheckNodePort != 0 {
		at.Child("healthCheckNodePort").Port(spec.HealthCheckNodePort)
	}
	check.OneOf(at.Child("internalTrafficPolicy"), spec.InternalTrafficPolicy,
		corev1.ServiceInternalTrafficPolicyCluster, corev1.ServiceInternalTrafficPolicyLocal)
	check.OneOf(at.Child("trafficDistribution"), spec.TrafficDistribution,
		"PreferClose", corev1.ServiceTrafficDistributionPreferSameZone, corev1.ServiceTrafficDistributionPreferSameNode)
}

func validateBalancer(root check.Field, s *corev1.Service) {
	at, spec := root.Child("spec"), &s.Spec
	balancerOnly := func(at check.Field) {
		if !isBalancer(spec) {
			at.Forbidden("is only for the type LoadBalancer")
		}
	}
	if len(spec.LoadBalancerSourceRanges) > 0 {
		at := at.Child("LoadBalancerSourceRanges")
		balancerOnly(at)
		for i, network := range spec.LoadBalancerSourceRanges {
			at.Index(i).CIDR(strings.TrimSpace(network))
		}
	} else if ranges, found := s.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]; found {
		at := root.Child("metadata", "annotations").Key(corev1.AnnotationLoadBalancerSourceRangesKey)
		balancerOnly(at)
		if strings.TrimSpace(ranges) != "" {
			for network := range strings.SplitSeq(ranges, ",") {
				at.CIDR(strings.TrimSpace(network))
			}
		}
	}
	if spec.AllocateLoadBalancerNodePorts != nil {
		balancerOnly(at.Child("allocateLoadBalancerNodePorts"))
	}
	if class := spec.LoadBalancerClass; class != nil && isBalancer(spec) {
		at.Child("loadBalancerClass").QualifiedName(*class)
	} else if class != nil {
		balancerOnly(at.Child("loadBalancerClass"))
	}
}

func validateUpdate(at check.Field, spec, old *corev1.ServiceSpec) {
	if hasClusterIP(spec) && hasClusterIP(old) && len(spec.ClusterIPs) > 0 && len(old.ClusterIPs) > 0 && spec.ClusterIPs[0] != old.ClusterIPs[0] {
		at.Child("clusterIPs").Index(0).Invalid(spec.ClusterIPs, "may not change once set")
	}
	if isBalancer(spec) && isBalancer(old) && !ptr.Equal(spec.LoadBalancerClass, old.LoadBalancerClass) {
		at.Child("loadBalancerClass").Invalid(spec.LoadBalancerClass, "may not change once set")
	}
	if needsHealthCheck(spec) && needsHealthCheck(old) && spec.HealthCheckNodePort != old.HealthCheckNodePort {
		at.Child("healthCheckNodePort").Forbidden("field is immutable")
	}
}
