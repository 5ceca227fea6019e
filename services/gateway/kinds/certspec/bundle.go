package certspec

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/internal/check"
)

const maxBundleBytes = 1 << 20

// ValidateBundle checks a ClusterTrustBundle.
func ValidateBundle(at check.Field, b, old *certificatesv1.ClusterTrustBundle) {
	prefix := ""
	if signer := b.Spec.SignerName; signer != "" {
		at.Child("spec", "signerName").SignerName(signer)
		prefix = strings.ReplaceAll(signer, "/", ":") + ":"
	}
	switch rest, found := strings.CutPrefix(b.Name, prefix); {
	case b.Name == "":
	case !found:
		at.Child("metadata", "name").Invalid(b.Name, "must begin with "+prefix)
	default:
		at.Child("metadata", "name").DNSSubdomain(rest)
	}
	if b.GenerateName != "" && !strings.HasPrefix(b.GenerateName, prefix) {
		at.Child("metadata", "generateName").Invalid(b.GenerateName, "must begin with "+prefix)
	}
	if old != nil {
		at.Child("spec", "signerName").Immutable(b.Spec.SignerName, old.Spec.SignerName)
	}
	at = at.Child("spec", "trustBundle")
	if !at.Fits(b.Spec.TrustBundle, maxBundleBytes) {
		return
	}
	seen := map[string]bool{}
	for _, root := range validateCertificates(at, []byte(b.Spec.TrustBundle)) {
		if !root.IsCA || !root.BasicConstraintsValid {
			at.Invalid(root.Subject.String(), "is not a certificate authority")
		}
		if seen[string(root.Raw)] {
			at.Invalid(root.Subject.String(), "is in the bundle twice")
		}
		seen[string(root.Raw)] = true
	}
}

// validateCertificates returns the one or more certificates in a PEM text, or nil if it refuses it.
func validateCertificates(at check.Field, text []byte) []*x509.Certificate {
	var certificates []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil || block.Type != "CERTIFICATE" || len(block.Headers) > 0 {
			at.Invalid(field.OmitValueType{}, fmt.Sprintf("block %d must be a valid CERTIFICATE with no headers", len(certificates)+1))
			return nil
		}
		certificates = append(certificates, certificate)
	}
	if certificates == nil {
		at.Invalid(field.OmitValueType{}, "needs at least one certificate in PEM form")
	}
	return certificates
}
