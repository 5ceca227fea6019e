package node

import (
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/docker"
)

// A Node lists no more than the kubelet's would, because every client that watches nodes pays for it.
const (
	mostImages = 50
	mostNames  = 5
)

// gallery holds the images for a Node's status.
type gallery struct {
	list    atomic.Pointer[[]corev1.ContainerImage]
	changed service.Signal
}

func (g *gallery) hang(stock []docker.Stocked) {
	var list []corev1.ContainerImage
	for _, image := range stock[:min(len(stock), mostImages)] {
		list = append(list, corev1.ContainerImage{Names: image.Names[:min(len(image.Names), mostNames)], SizeBytes: image.Size})
	}
	g.list.Store(&list)
	g.changed.Raise()
}
