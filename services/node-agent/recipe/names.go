package recipe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/network"
)

// names returns a pod's short host name, and its full one if it has a subdomain.
func names(pod *corev1.Pod) (short, full string) {
	if override := pod.Spec.HostnameOverride; override != nil {
		return *override, ""
	}
	short = cmp.Or(pod.Spec.Hostname, pod.Name)
	short = strings.TrimRight(short[:min(len(short), validation.DNS1123LabelMaxLength)], "-.")
	if pod.Spec.Subdomain != "" {
		full = strings.Join([]string{short, pod.Spec.Subdomain, pod.Namespace, "svc", network.Domain}, ".")
	}
	return short, full
}

// Hostname is what a pod's kernel calls it.
func Hostname(pod *corev1.Pod) string {
	short, full := names(pod)
	if ptr.Deref(pod.Spec.SetHostnameAsFQDN, false) {
		return cmp.Or(full, short)
	}
	return short
}

// Hosts is the /etc/hosts of a pod that has its address.
func Hosts(pod *corev1.Pod) string {
	var text strings.Builder
	short, full := names(pod)
	// Tools tell a managed file from an image's own by its first line.
	if pod.Spec.HostNetwork {
		short, full = pod.Spec.NodeName, ""
		text.WriteString("# Kubernetes-managed hosts file (host network).\n")
	} else {
		text.WriteString("# Kubernetes-managed hosts file.\n")
	}
	text.WriteString("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n")
	fmt.Fprintf(&text, "%s\t%s\n", pod.Status.PodIP, strings.TrimSpace(full+"\t"+short))
	for _, alias := range pod.Spec.HostAliases {
		fmt.Fprintf(&text, "%s\t%s\n", alias.IP, strings.Join(alias.Hostnames, "\t"))
	}
	return text.String()
}

// ResolvConf is a pod's /etc/resolv.conf. The node's own resolver is on its loopback, out of a
// pod's reach, so the policy Default gets it by way of the cluster's, without the search path.
func ResolvConf(pod *corev1.Pod) string {
	var servers, searches, options []string
	switch policy := pod.Spec.DNSPolicy; {
	case policy == corev1.DNSNone:
	case policy == corev1.DNSDefault, pod.Spec.HostNetwork && policy != corev1.DNSClusterFirstWithHostNet:
		servers = []string{network.DNS.String()}
	default:
		servers, options = []string{network.DNS.String()}, []string{"ndots:5"}
		searches = []string{pod.Namespace + ".svc." + network.Domain, "svc." + network.Domain, network.Domain}
	}
	config := ptr.Deref(pod.Spec.DNSConfig, corev1.PodDNSConfig{})
	servers, searches = union(servers, config.Nameservers), union(searches, config.Searches)
	for _, option := range config.Options {
		options = slices.DeleteFunc(options, func(have string) bool { return strings.HasPrefix(have+":", option.Name+":") })
		options = append(options, strings.TrimSuffix(option.Name+":"+ptr.Deref(option.Value, ""), ":"))
	}
	var text strings.Builder
	if len(searches) > 0 {
		fmt.Fprintln(&text, "search", strings.Join(searches, " "))
	}
	for _, server := range servers {
		fmt.Fprintln(&text, "nameserver", server)
	}
	if len(options) > 0 {
		fmt.Fprintln(&text, "options", strings.Join(options, " "))
	}
	return text.String()
}

func union(have, more []string) []string {
	for _, item := range more {
		if !slices.Contains(have, item) {
			have = append(have, item)
		}
	}
	return have
}
