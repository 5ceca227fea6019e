package usage

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func serviceAmounts(service *corev1.Service) corev1.ResourceList {
	spec := &service.Spec
	balancers, nodePorts := 0, 0
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		balancers = 1
	}
	allocates := spec.Type == corev1.ServiceTypeNodePort || balancers > 0 && ptr.Deref(spec.AllocateLoadBalancerNodePorts, true)
	for _, port := range spec.Ports {
		if allocates || port.NodePort != 0 {
			nodePorts++
		}
	}
	return corev1.ResourceList{corev1.ResourceServicesLoadBalancers: count(balancers), corev1.ResourceServicesNodePorts: count(nodePorts)}
}
