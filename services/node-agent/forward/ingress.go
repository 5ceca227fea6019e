package forward

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/ingresses"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/service"
)

// allIngresses owns the Ingresses' forwarders, which must outlast any one Ingress.
const allIngresses = "ingresses"

// ingressOptions have a forwarder hold connections while the proxies restart, and say who its clients are.
var ingressOptions = map[string]string{
	"http":  fmt.Sprintf("wait=30s\nannounce=%d\n", network.AnnouncedHTTP),
	"https": fmt.Sprintf("wait=30s\nannounce=%d\n", network.AnnouncedHTTPS),
}

// IngressPorts are the host's ports for Ingresses.
type IngressPorts struct {
	HTTP, HTTPS int32
}

// ReadIngressPorts returns those that the environment asks for.
func ReadIngressPorts() (ports IngressPorts, err error) {
	read := func(scheme, fallback string) int32 {
		text := service.Setting(ingressSetting(scheme), fallback)
		port, failure := strconv.ParseUint(text, 10, 16)
		if failure != nil || port == 0 {
			err = fmt.Errorf("%s must be a port from 1 to 65535, not %q", ingressSetting(scheme), text)
		}
		return int32(port)
	}
	if ports = (IngressPorts{read("http", "8880"), read("https", "8843")}); err == nil && ports.HTTP == ports.HTTPS {
		err = errors.New(ingressSetting("http") + " and " + ingressSetting("https") + " must differ")
	}
	return ports, err
}

func ingressSetting(scheme string) string {
	return "WHERRY_INGRESS_" + strings.ToUpper(scheme) + "_PORT"
}

// wishes are made in the name of the oldest Ingress.
func (p IngressPorts) wishes(served []*networkingv1.Ingress) []wish {
	if len(served) == 0 {
		return nil
	}
	oldest := slices.MinFunc(served, ingresses.ByAge)
	return []wish{
		{oldest, hostports.Port{Ingress: "http", Oldest: oldest.UID, Port: p.HTTP, Protocol: corev1.ProtocolTCP, NodePort: network.IngressHTTP}},
		{oldest, hostports.Port{Ingress: "https", Oldest: oldest.UID, Port: p.HTTPS, Protocol: corev1.ProtocolTCP, NodePort: network.IngressHTTPS}},
	}
}
