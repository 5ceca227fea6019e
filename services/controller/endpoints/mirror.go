package endpoints

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// leaderAnnotation marks Endpoints that old programs use as a lock, and rewrite every few seconds.
const leaderAnnotation = "control-plane.alpha.kubernetes.io/leader"

func mirrorable(endpoints *corev1.Endpoints) bool {
	_, lock := endpoints.Annotations[leaderAnnotation]
	return !lock && endpoints.Labels[discoveryv1.LabelSkipMirror] != "true" && endpoints.DeletionTimestamp == nil
}

func groupSubsets(endpoints *corev1.Endpoints) groups {
	found := groups{}
	for _, subset := range endpoints.Subsets {
		var ports []discoveryv1.EndpointPort
		for _, port := range subset.Ports {
			ports = append(ports, discoveryv1.EndpointPort{Name: &port.Name, Port: &port.Port, Protocol: &port.Protocol, AppProtocol: port.AppProtocol})
		}
		for _, address := range subset.NotReadyAddresses {
			found.add(ports, mirror(address, false))
		}
		for _, address := range subset.Addresses {
			found.add(ports, mirror(address, true))
		}
	}
	return found
}

func mirror(address corev1.EndpointAddress, ready bool) discoveryv1.Endpoint {
	endpoint := discoveryv1.Endpoint{
		Addresses: []string{address.IP}, Conditions: discoveryv1.EndpointConditions{Ready: &ready},
		NodeName: address.NodeName, TargetRef: address.TargetRef,
	}
	if address.Hostname != "" {
		endpoint.Hostname = &address.Hostname
	}
	return endpoint
}
