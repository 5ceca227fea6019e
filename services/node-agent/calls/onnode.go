package calls

import (
	"context"
	"net"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/node-agent/podnet"
)

// dialPod connects to a pod's address, which is the node's own while a pod has hostNetwork there.
func (a Answerer) dialPod(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	var onNode bool
	a.View.Read(func(s *cache.State) {
		onNode = slices.ContainsFunc(cache.Pods.All(s), func(pod *corev1.Pod) bool {
			return pod.Spec.HostNetwork && pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP == to.Addr().String()
		})
	})
	if !onNode {
		return podnet.Dial(ctx, to)
	}
	// A status can be written by others, and the kernel says whether the address is the node's.
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: to.Addr().AsSlice()}}
	return dialer.DialContext(ctx, "tcp", to.String())
}
