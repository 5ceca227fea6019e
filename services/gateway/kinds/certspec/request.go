// Package certspec holds the validation of the kinds in the group certificates.k8s.io.
package certspec

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"math"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/internal/check"
)

type request = certificatesv1.CertificateSigningRequest

const minLifetimeSeconds = 10 * 60

var usages = []certificatesv1.KeyUsage{
	"any", "cert sign", "client auth", "code signing", "content commitment", "crl sign", "decipher only", "digital signature",
	"email protection", "encipher only", "ipsec end system", "ipsec tunnel", "ipsec user", "key agreement", "key encipherment",
	"data encipherment", "microsoft sgc", "netscape sgc", "ocsp signing", "s/mime", "server auth", "signing", "timestamping",
}

// ValidateRequest checks a CertificateSigningRequest, whose spec no update can change.
func ValidateRequest(at check.Field, r, old *request) {
	if old != nil {
		return
	}
	at = at.Child("spec")
	if block, _ := pem.Decode(r.Spec.Request); block == nil || block.Type != "CERTIFICATE REQUEST" {
		at.Child("request").Invalid(field.OmitValueType{}, "must be a PEM block of the type CERTIFICATE REQUEST")
	} else {
		validateSigned(at.Child("request"), block.Bytes)
	}
	at.Child("usages").NotEmpty(len(r.Spec.Usages))
	seen := check.Unique[certificatesv1.KeyUsage]{}
	for i, usage := range r.Spec.Usages {
		check.OneOf(at.Child("usages").Index(i), &usage, usages...)
		seen.Add(at.Child("usages").Index(i), usage)
	}
	at.Child("signerName").SignerName(r.Spec.SignerName)
	if r.Spec.SignerName == "kubernetes.io/legacy-unknown" {
		at.Child("signerName").Invalid(r.Spec.SignerName, "is no longer served")
	}
	check.Between(at.Child("expirationSeconds"), r.Spec.ExpirationSeconds, minLifetimeSeconds, math.MaxInt32)
}

// validateSigned returns a request in DER form that its own key has signed, or else nil.
func validateSigned(at check.Field, der []byte) *x509.CertificateRequest {
	parsed, err := x509.ParseCertificateRequest(der)
	if err == nil {
		err = parsed.CheckSignature()
	}
	if err != nil {
		at.Invalid(field.OmitValueType{}, err.Error())
		return nil
	}
	return parsed
}

// PrepareStatus keeps the spec as it was, and dates the conditions that have no dates.
func PrepareStatus(r, old *request) {
	r.Spec = old.Spec
	now := metav1.Now().Rfc3339Copy()
	for i := range r.Status.Conditions {
		c := &r.Status.Conditions[i]
		for _, was := range old.Status.Conditions {
			if was.Type == c.Type && was.Status == c.Status {
				c.LastTransitionTime = cmp.Or(c.LastTransitionTime, was.LastTransitionTime)
			}
		}
		c.LastUpdateTime, c.LastTransitionTime = cmp.Or(c.LastUpdateTime, now), cmp.Or(c.LastTransitionTime, now)
	}
}

// PrepareApproval also keeps the certificate as it was.
func PrepareApproval(r, old *request) {
	PrepareStatus(r, old)
	r.Status.Certificate = old.Status.Certificate
}

// ValidateStatus checks what a signer writes: the certificate, and not the decision.
func ValidateStatus(at check.Field, r, old *request) {
	at = at.Child("status")
	validateConditions(at.Child("conditions"), r, old)
	for _, decision := range []certificatesv1.RequestConditionType{certificatesv1.CertificateApproved, certificatesv1.CertificateDenied} {
		if check.Differ(conditionsOf(r, decision), conditionsOf(old, decision)) {
			at.Child("conditions").Forbidden(string(decision) + " can only be written through the subresource approval")
		}
	}
	if bytes.Equal(r.Status.Certificate, old.Status.Certificate) {
		return
	}
	if len(old.Status.Certificate) > 0 {
		at.Child("certificate").Forbidden("cannot change once it is set")
	}
	if len(r.Status.Certificate) > 0 {
		validateCertificates(at.Child("certificate"), r.Status.Certificate)
	}
}

// ValidateApproval checks what an approver writes: the decision, and not the certificate.
func ValidateApproval(at check.Field, r, old *request) {
	validateConditions(at.Child("status", "conditions"), r, old)
}

func conditionsOf(r *request, kind certificatesv1.RequestConditionType) []certificatesv1.CertificateSigningRequestCondition {
	return slices.DeleteFunc(slices.Clone(r.Status.Conditions), func(c certificatesv1.CertificateSigningRequestCondition) bool { return c.Type != kind })
}

func validateConditions(at check.Field, r, old *request) {
	lasting := []certificatesv1.RequestConditionType{certificatesv1.CertificateApproved, certificatesv1.CertificateDenied, certificatesv1.CertificateFailed}
	seen := check.Unique[certificatesv1.RequestConditionType]{}
	for i, c := range r.Status.Conditions {
		at := at.Index(i)
		at.Child("type").Present(string(c.Type))
		seen.Add(at.Child("type"), c.Type)
		if slices.Contains(lasting, c.Type) {
			check.RequiredOneOf(at.Child("status"), &c.Status, corev1.ConditionTrue)
		} else {
			check.RequiredOneOf(at.Child("status"), &c.Status, corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionUnknown)
		}
	}
	if seen[certificatesv1.CertificateApproved] && seen[certificatesv1.CertificateDenied] {
		at.Invalid(field.OmitValueType{}, "Approved and Denied exclude each other")
	}
	for _, kind := range lasting {
		if !seen[kind] && len(conditionsOf(old, kind)) > 0 {
			at.Forbidden(string(kind) + " cannot be removed")
		}
	}
}
