package check

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Format reports each complaint that format has about a value.
func (f Field) Format(value string, format func(string) []string) {
	for _, complaint := range format(value) {
		f.Invalid(value, complaint)
	}
}

// Optional checks the format of a value, if there is one.
func (f Field) Optional(value string, format func(string) []string) {
	if value != "" {
		f.Format(value, format)
	}
}

// Needs wants a value, and checks its format.
func (f Field) Needs(value string, format func(string) []string) {
	if f.Present(value) {
		f.Format(value, format)
	}
}

// DNSLabel wants one label of a host name.
func (f Field) DNSLabel(value string) { f.Format(value, validation.IsDNS1123Label) }

// DNSSubdomain wants a host name, the form that most objects' names have.
func (f Field) DNSSubdomain(value string) { f.Format(value, validation.IsDNS1123Subdomain) }

// QualifiedName wants a name with an optional domain before a slash, like a label's key.
func (f Field) QualifiedName(value string) { f.Format(value, content.IsLabelKey) }

// LabelValue wants what a label may hold.
func (f Field) LabelValue(value string) { f.Format(value, content.IsLabelValue) }

// Labels checks the keys and values of labels.
func (f Field) Labels(labels map[string]string) {
	f.Add(metavalidation.ValidateLabels(labels, f.path)...)
}

// Annotations checks the keys and the total size of annotations.
func (f Field) Annotations(annotations map[string]string) {
	f.Add(apivalidation.ValidateAnnotations(annotations, f.path)...)
}

// Selector checks a label selector, which may be nil.
func (f Field) Selector(selector *metav1.LabelSelector) {
	f.Add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, f.path)...)
}

// Finalizer wants a finalizer's name: one of Kubernetes' own, or one with a domain.
func (f Field) Finalizer(name string) {
	standard := []string{string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	if !strings.Contains(name, "/") && !slices.Contains(standard, name) {
		f.Invalid(name, "needs a domain, as in example.com/"+name)
	}
}

// Conditions checks conditions of the standard form.
func (f Field) Conditions(conditions []metav1.Condition) {
	f.Add(metavalidation.ValidateConditions(conditions, f.path)...)
}

// DriverName wants the name of a driver of volumes or devices, in either letter case.
func (f Field) DriverName(name string) {
	f.Needs(strings.ToLower(name), validation.IsDNS1123Subdomain)
	f.Fits(name, validation.DNS1123LabelMaxLength)
}

// SignerName wants the name of a signer of certificates.
func (f Field) SignerName(name string) {
	if !f.Present(name) {
		return
	}
	const limit = 2*validation.DNS1123SubdomainMaxLength + validation.DNS1123LabelMaxLength + 2
	domain, path, _ := strings.Cut(name, "/")
	if strings.Count(name, "/") != 1 || !strings.Contains(domain, ".") {
		f.Invalid(name, "must be a domain and a name, as in example.com/signer")
	}
	if strings.Count(name, "/") != 1 {
		return
	}
	f.Fits(domain, validation.DNS1123SubdomainMaxLength)
	f.Fits(name, limit)
	for label := range strings.SplitSeq(domain, ".") {
		f.DNSLabel(label)
	}
	for part := range strings.SplitSeq(path, ".") {
		f.DNSSubdomain(part)
	}
}

// Port wants a port number.
func (f Field) Port(port int32) { Between(f, &port, 1, 65535) }

// PortOrName wants a port number, or the name of a container's port.
func (f Field) PortOrName(port intstr.IntOrString) {
	if port.Type == intstr.Int {
		f.Port(port.IntVal)
	} else {
		f.Format(port.StrVal, validation.IsValidPortName)
	}
}

// Protocol wants a transport protocol.
func (f Field) Protocol(protocol corev1.Protocol) {
	RequiredOneOf(f, &protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
}

// IP wants an address with only one reading, and reports whether the value is one.
func (f Field) IP(value string) bool {
	return f.Passes(func() { f.Add(validation.IsValidIPForLegacyField(f.path, value, true, nil)...) })
}

// CIDR wants a network with only one reading.
func (f Field) CIDR(value string) {
	f.Add(validation.IsValidCIDRForLegacyField(f.path, value, true, nil)...)
}

// RoutableIP wants an address that means the same on every node.
func (f Field) RoutableIP(value string) {
	address, err := netip.ParseAddr(value)
	switch {
	case !f.IP(value) || err != nil:
	case address.IsUnspecified():
		f.Invalid(value, "must not be the unspecified address")
	case address.IsLoopback():
		f.Invalid(value, "must not be a loopback address")
	case address.IsLinkLocalUnicast(), address.IsLinkLocalMulticast():
		f.Invalid(value, "must not be a link-local address")
	}
}

// OnePerFamily wants at most one IPv4 and one IPv6 address or network.
func (f Field) OnePerFamily(values []string) {
	if len(values) > 2 || len(values) == 2 && strings.Contains(values[0], ":") == strings.Contains(values[1], ":") {
		f.Invalid(values, "may hold one IPv4 and one IPv6 entry at most")
	}
}

// JSONObject wants an embedded document that is an object.
func (f Field) JSONObject(raw []byte) {
	if len(raw) == 0 {
		f.Required("")
	} else if !json.Valid(raw) || !bytes.HasPrefix(bytes.TrimSpace(raw), []byte("{")) {
		f.Invalid(field.OmitValueType{}, "must be a JSON object")
	}
}
