package servicespec

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/check"
)

// ValidateStatus checks a write to a Service's status.
func ValidateStatus(at check.Field, s, _ *corev1.Service) {
	at, ingresses := at.Child("status", "loadBalancer", "ingress"), s.Status.LoadBalancer.Ingress
	if len(ingresses) > 0 && !isBalancer(&s.Spec) {
		at.Forbidden("is only for the type LoadBalancer")
		return
	}
	for i, ingress := range ingresses {
		at := at.Index(i)
		if ingress.IP != "" {
			at.Child("ip").IP(ingress.IP)
			if ingress.IPMode == nil {
				at.Child("ipMode").Required("an ip needs one")
			}
			check.OneOf(at.Child("ipMode"), ingress.IPMode, corev1.LoadBalancerIPModeProxy, corev1.LoadBalancerIPModeVIP)
		} else if ingress.IPMode != nil {
			at.Child("ipMode").Forbidden("needs an ip")
		}
		if ingress.Hostname != "" {
			at.Child("hostname").DNSSubdomain(ingress.Hostname)
		}
		if _, err := netip.ParseAddr(ingress.Hostname); err == nil {
			at.Child("hostname").Invalid(ingress.Hostname, "must be a name; an address belongs in ip")
		}
	}
}
