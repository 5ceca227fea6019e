package ingresses

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// Fault is why a part of an Ingress does not work, as an Event or a page gives it.
type Fault struct {
	Reason, Message string
}

func fault(reason, format string, args ...any) *Fault {
	return &Fault{reason, fmt.Sprintf(format, args...)}
}

// ServiceName is empty for a backend that is not a Service.
func ServiceName(backend networkingv1.IngressBackend) string {
	if backend.Service == nil {
		return ""
	}
	return backend.Service.Name
}

// PortOf returns the port that a backend means. service is the one that it names, or nil.
func PortOf(backend networkingv1.IngressBackend, service *corev1.Service) (corev1.ServicePort, *Fault) {
	switch {
	case backend.Service == nil:
		return corev1.ServicePort{}, fault("UnsupportedBackend", "a backend is a resource, and only Services are served")
	case service == nil:
		return corev1.ServicePort{}, fault("ServiceNotFound", "the Service %q does not exist", backend.Service.Name)
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return corev1.ServicePort{}, fault("UnsupportedBackend", "the Service %q is an ExternalName, and an Ingress leads only to pods of its own namespace", service.Name)
	}
	wanted := backend.Service.Port
	i := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return port.Protocol == corev1.ProtocolTCP && (port.Port == wanted.Number || wanted.Name != "" && port.Name == wanted.Name)
	})
	if i < 0 {
		return corev1.ServicePort{}, fault("PortNotFound", "the Service %q has no TCP port %s", service.Name, cmp.Or(wanted.Name, strconv.Itoa(int(wanted.Number))))
	}
	return service.Spec.Ports[i], nil
}

// MissingSecret is the fault of an Ingress that names a Secret which does not exist.
func MissingSecret(name string) *Fault {
	return fault("SecretNotFound", "the Secret %q does not exist, so a self-signed certificate is served", name)
}

// CertificateIn returns the certificate and key in the Secret of that name, which may be nil.
func CertificateIn(name string, secret *corev1.Secret) (*tls.Certificate, *Fault) {
	if secret == nil {
		return nil, MissingSecret(name)
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fault("InvalidCertificate", "the Secret %q needs a certificate in tls.crt and its key in tls.key (%v)", name, err)
	}
	return &certificate, nil
}
