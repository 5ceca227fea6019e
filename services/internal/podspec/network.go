package podspec

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// What the resolver and the kernel can hold.
const (
	maxNameservers    = 3
	maxSearches       = 32
	maxSearchLength   = 2048
	maxHostnameLength = 64
)

func validateNetwork(at check.Field, spec *corev1.PodSpec) {
	at.Child("hostname").Optional(spec.Hostname, validation.IsDNS1123Label)
	at.Child("subdomain").Optional(spec.Subdomain, validation.IsDNS1123Label)
	if spec.HostnameOverride != nil {
		validateHostnameOverride(at.Child("hostnameOverride"), spec)
	}
	for i, alias := range spec.HostAliases {
		at := at.Child("hostAliases").Index(i)
		at.Child("ip").IP(alias.IP)
		for j, name := range alias.Hostnames {
			at.Child("hostnames").Index(j).DNSSubdomain(name)
		}
	}
	for i, c := range spec.Containers {
		for j, port := range c.Ports {
			if spec.HostNetwork && port.HostPort != 0 && port.HostPort != port.ContainerPort {
				at.Child(mainList).Index(i).Child("ports").Index(j).Child("hostPort").Invalid(port.HostPort, "must equal containerPort when hostNetwork is true")
			}
		}
	}
	check.RequiredOneOf(at.Child("dnsPolicy"), &spec.DNSPolicy,
		corev1.DNSClusterFirstWithHostNet, corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone)
	switch config := spec.DNSConfig; {
	case spec.DNSPolicy == corev1.DNSNone && config == nil:
		at.Child("dnsConfig").Required("the dnsPolicy None needs a dnsConfig")
	case spec.DNSPolicy == corev1.DNSNone && len(config.Nameservers) == 0:
		at.Child("dnsConfig", "nameservers").Required("the dnsPolicy None needs a name server")
	case config != nil:
		validateDNSConfig(at.Child("dnsConfig"), config)
	}
}

func validateHostnameOverride(at check.Field, spec *corev1.PodSpec) {
	if spec.HostNetwork {
		at.Forbidden("cannot be set together with hostNetwork")
	}
	if ptr.Deref(spec.SetHostnameAsFQDN, false) {
		at.Forbidden("cannot be set together with setHostnameAsFQDN")
	}
	if len(*spec.HostnameOverride) > maxHostnameLength {
		at.TooLong(maxHostnameLength)
	}
	at.DNSSubdomain(*spec.HostnameOverride)
}

func validateDNSConfig(at check.Field, config *corev1.PodDNSConfig) {
	if len(config.Nameservers) > maxNameservers {
		at.Child("nameservers").Invalid(config.Nameservers, fmt.Sprintf("may have %d items at most", maxNameservers))
	}
	for i, server := range config.Nameservers {
		at.Child("nameservers").Index(i).IP(server)
	}
	if len(config.Searches) > maxSearches || len(strings.Join(config.Searches, " ")) > maxSearchLength {
		at.Child("searches").Invalid(config.Searches, fmt.Sprintf("may have %d items and %d characters at most", maxSearches, maxSearchLength))
	}
	for i, domain := range config.Searches {
		if domain != "." {
			at.Child("searches").Index(i).Format(strings.TrimSuffix(domain, "."), validation.IsDNS1123SubdomainWithUnderscore)
		}
	}
	for i, option := range config.Options {
		if option.Name == "" {
			at.Child("options").Index(i).Required("needs a name")
		}
	}
}
