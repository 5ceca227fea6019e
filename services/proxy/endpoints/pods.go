package endpoints

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/network"
)

var podsByAddress = cache.NewIndex(cache.Pods, func(pod *corev1.Pod) []string { return []string{pod.Status.PodIP} })

// PodsAt returns the pods that are known to have an address: the one pod that reports it, if it is
// its node's to give, or else the hostNetwork pods of the node that has it.
func PodsAt(state *cache.State, address netip.Addr) []*corev1.Pod {
	pods := slices.DeleteFunc(podsByAddress.Lookup(state, address.String()), func(pod *corev1.Pod) bool {
		node, known := cache.Nodes.Get(state, "", pod.Spec.NodeName)
		if !known {
			return true
		}
		if pod.Spec.HostNetwork {
			return !slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: pod.Status.PodIP})
		}
		within, _ := network.NodeRange(node.Spec.PodCIDR)
		return !within.Contains(address) || address == network.NodeSide(within)
	})
	if len(pods) > 1 && network.Pods.Contains(address) {
		return nil
	}
	return pods
}
