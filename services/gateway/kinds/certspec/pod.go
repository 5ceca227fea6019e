package certspec

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/internal/check"
)

const (
	minPodLifetime     = time.Hour
	maxPodLifetime     = 91 * 24 * time.Hour
	maxBuiltInLifetime = 24 * time.Hour
	maxUID             = 128
	maxStubBytes       = 10 << 10
	maxChainBytes      = 100 << 10
	// refreshMargin keeps the time of refreshing away from both ends of a certificate's life.
	refreshMargin = 10 * time.Minute
	clockSkew     = 5 * time.Minute
)

// ValidatePodRequest checks a PodCertificateRequest.
func ValidatePodRequest(at check.Field, r, old *certificatesv1.PodCertificateRequest) {
	at, spec := at.Child("spec"), &r.Spec
	if old != nil {
		at.Immutable(r.Spec, old.Spec)
		return
	}
	at.Child("signerName").SignerName(spec.SignerName)
	at.Child("podName").DNSSubdomain(spec.PodName)
	at.Child("serviceAccountName").DNSSubdomain(spec.ServiceAccountName)
	at.Child("nodeName").DNSSubdomain(string(spec.NodeName))
	for name, uid := range check.Sorted(map[string]types.UID{"podUID": spec.PodUID, "serviceAccountUID": spec.ServiceAccountUID, "nodeUID": spec.NodeUID}) {
		if at.Child(name).Fits(string(uid), maxUID) && uid == "" {
			at.Child(name).Invalid(uid, "must not be empty")
		}
	}
	longest := maxPodLifetime
	if domain, _, _ := strings.Cut(spec.SignerName, "/"); strings.HasSuffix("."+domain, ".kubernetes.io") {
		longest = maxBuiltInLifetime
	}
	check.Between(at.Child("maxExpirationSeconds"), spec.MaxExpirationSeconds, int32(minPodLifetime.Seconds()), int32(longest.Seconds()))
	for key := range check.Sorted(spec.UnverifiedUserAnnotations) {
		at.Add(validation.IsDomainPrefixedKey(at.Child("unverifiedUserAnnotations").Path(), strings.ToLower(key))...)
	}
	if apivalidation.ValidateAnnotationsSize(spec.UnverifiedUserAnnotations) != nil {
		at.Child("unverifiedUserAnnotations").TooLong(apivalidation.TotalAnnotationSizeLimitB)
	}
	if len(spec.StubPKCS10Request) == 0 {
		at.Invalid(field.OmitValueType{}, "needs a stubPKCS10Request")
	} else if at := at.Child("stubPKCS10Request"); at.Fits(string(spec.StubPKCS10Request), maxStubBytes) {
		if stub := validateSigned(at, spec.StubPKCS10Request); stub != nil && !isStrong(stub.PublicKey) {
			at.Invalid(field.OmitValueType{}, "the key must be RSA of 3072 or 4096 bits, ECDSA of 256 bits or more, or Ed25519")
		}
	}
}

func isStrong(key any) bool {
	switch key := key.(type) {
	case *rsa.PublicKey:
		return key.N.BitLen() == 3072 || key.N.BitLen() == 4096
	case *ecdsa.PublicKey:
		return key.Params().BitSize >= 256
	case ed25519.PublicKey:
		return true
	}
	return false
}

var outcomes = []string{
	certificatesv1.PodCertificateRequestConditionTypeIssued,
	certificatesv1.PodCertificateRequestConditionTypeDenied,
	certificatesv1.PodCertificateRequestConditionTypeFailed,
}

// Outcome returns Issued, Denied or Failed, or nothing while a request is pending.
func Outcome(r *certificatesv1.PodCertificateRequest) string {
	for _, c := range r.Status.Conditions {
		if slices.Contains(outcomes, c.Type) && c.Status == metav1.ConditionTrue {
			return c.Type
		}
	}
	return ""
}

// ValidatePodStatus checks a signer's answer, which is given once.
func ValidatePodStatus(at check.Field, r, old *certificatesv1.PodCertificateRequest) {
	at, status := at.Child("status"), &r.Status
	switch {
	case !at.Passes(func() { validateOutcome(at.Child("conditions"), status.Conditions) }):
	case Outcome(old) != "", Outcome(r) == "":
		at.Immutable(r.Status, old.Status)
	case Outcome(r) == certificatesv1.PodCertificateRequestConditionTypeIssued:
		validateIssued(at, r)
	case check.Differ(*status, certificatesv1.PodCertificateRequestStatus{Conditions: status.Conditions}):
		at.Invalid(field.OmitValueType{}, "a request that was not granted has conditions only")
	}
}

func validateOutcome(at check.Field, conditions []metav1.Condition) {
	at.Conditions(conditions)
	for i, c := range conditions {
		at := at.Child(fmt.Sprintf("[%d]", i)) // Kubernetes has a dot before this index.
		if check.OneOf(at.Child("type"), &c.Type, outcomes...); !slices.Contains(outcomes, c.Type) {
			continue
		}
		check.OneOf(at.Child("status"), &c.Status, metav1.ConditionTrue)
		if i > 0 {
			at.Child("type").Invalid(c.Type, "a request has one outcome at most")
		}
	}
}

func validateIssued(at check.Field, r *certificatesv1.PodCertificateRequest) {
	status, chainAt := &r.Status, at.Child("certificateChain")
	if !chainAt.Fits(status.CertificateChain, maxChainBytes) {
		return
	}
	chain := validateCertificates(chainAt, []byte(status.CertificateChain))
	if chain == nil {
		return
	}
	leaf := chain[0]
	if stub, err := x509.ParseCertificateRequest(r.Spec.StubPKCS10Request); err != nil || !bytes.Equal(stub.RawSubjectPublicKeyInfo, leaf.RawSubjectPublicKeyInfo) {
		chainAt.Invalid(field.OmitValueType{}, "must begin with a certificate for the requested key")
	}
	if lifetime := leaf.NotAfter.Sub(leaf.NotBefore); lifetime < minPodLifetime || lifetime.Seconds() > float64(*r.Spec.MaxExpirationSeconds) {
		chainAt.Invalid(lifetime.String(), "the certificate must last from an hour to maxExpirationSeconds")
	}
	within := func(name string, when *metav1.Time, from, to time.Time) {
		if when == nil {
			at.Child(name).Required("")
		} else if when.Time.Before(from) || when.After(to) {
			at.Child(name).Invalid(when, fmt.Sprintf("must be from %s to %s", from.Format(time.RFC3339), to.Format(time.RFC3339)))
		}
	}
	within("notBefore", status.NotBefore, leaf.NotBefore, leaf.NotBefore)
	within("notBefore", status.NotBefore, time.Now().Add(-clockSkew), time.Now().Add(clockSkew))
	within("notAfter", status.NotAfter, leaf.NotAfter, leaf.NotAfter)
	within("beginRefreshAt", status.BeginRefreshAt, leaf.NotBefore.Add(refreshMargin), leaf.NotAfter.Add(-refreshMargin))
}
