package issuer

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/internal/pki"
)

const (
	// How long a request is kept once it has its answer, and without one.
	keepAnswered = time.Hour
	keepPending  = 24 * time.Hour
)

var (
	signers = []string{
		certificatesv1.KubeAPIServerClientSignerName, certificatesv1.KubeAPIServerClientKubeletSignerName, certificatesv1.KubeletServingSignerName,
	}
	clientUsages = map[certificatesv1.KeyUsage]x509.KeyUsage{
		certificatesv1.UsageClientAuth:       0,
		certificatesv1.UsageDigitalSignature: x509.KeyUsageDigitalSignature,
		certificatesv1.UsageKeyEncipherment:  x509.KeyUsageKeyEncipherment,
	}
)

// answerRequest signs an approved request to one of Kubernetes' signers, and removes an old one to any.
func (i *Issuer) answerRequest(_ context.Context, object kinds.Object) (step, error) {
	request, _ := object.(*certificatesv1.CertificateSigningRequest)
	approved, answered, last := false, len(request.Status.Certificate) > 0, request.CreationTimestamp.Time
	for _, c := range request.Status.Conditions {
		approved = approved || c.Type == certificatesv1.CertificateApproved
		answered = answered || c.Type == certificatesv1.CertificateDenied || c.Type == certificatesv1.CertificateFailed
		if c.LastTransitionTime.After(last) {
			last = c.LastTransitionTime.Time
		}
	}
	switch age := time.Since(last); {
	case answered && age > keepAnswered, age > keepPending:
		return remove(request), nil
	case answered, !approved, !slices.Contains(signers, request.Spec.SignerName):
		return nil, nil
	}
	var err error
	if request.Status.Certificate, err = i.sign(request.Spec); err != nil {
		request.Status.Conditions = append(request.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
			Type: certificatesv1.CertificateFailed, Status: corev1.ConditionTrue, Reason: "SignerValidationFailure", Message: err.Error(), LastUpdateTime: metav1.Now(),
		})
	}
	return update(request, "status"), nil
}

func (i *Issuer) sign(spec certificatesv1.CertificateSigningRequestSpec) ([]byte, error) {
	if spec.SignerName == certificatesv1.KubeletServingSignerName {
		return nil, errors.New("Wherry's nodes serve nothing, so it signs no certificates for them to serve with")
	}
	block, _ := pem.Decode(spec.Request)
	if block == nil {
		return nil, errors.New("spec.request is not PEM")
	}
	asked, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{Subject: asked.Subject, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, BasicConstraintsValid: true}
	_, isNode := pki.SubjectOf(template).AgentOf()
	if spec.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName && (!isNode || len(asked.Subject.Organization) > 1) {
		return nil, errors.New("the subject must be CN=system:node:NAME, O=system:nodes")
	}
	if !slices.Contains(spec.Usages, certificatesv1.UsageClientAuth) {
		return nil, fmt.Errorf("spec.usages must include %q", certificatesv1.UsageClientAuth)
	}
	for _, usage := range spec.Usages {
		bit, allowed := clientUsages[usage]
		if !allowed {
			return nil, fmt.Errorf("invalid usage for client certificate: %s", usage)
		}
		template.KeyUsage |= bit
	}
	lifetime := pki.Lifetime
	if seconds := spec.ExpirationSeconds; seconds != nil {
		lifetime = min(lifetime, time.Duration(*seconds)*time.Second)
	}
	return i.Authority.Sign(template, asked.PublicKey, lifetime)
}
