package admission

import (
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/internal/check"
)

// checkSigner lets only those who have a right to a signer approve, sign or attest in its name.
func checkSigner(r request) error {
	switch object := r.Object.(type) {
	case *certificatesv1.CertificateSigningRequest:
		old, _ := r.Old.(*certificatesv1.CertificateSigningRequest)
		switch {
		case r.Subresource == "approval":
			return r.mayActFor(old.Spec.SignerName, "approve", "approve requests with")
		case r.Subresource == "status" && check.Differ(object.Status, old.Status):
			return r.mayActFor(old.Spec.SignerName, "sign", "sign requests with")
		}
	case *certificatesv1.PodCertificateRequest:
		if old, _ := r.Old.(*certificatesv1.PodCertificateRequest); r.Subresource == "status" && check.Differ(object.Status, old.Status) {
			return r.mayActFor(old.Spec.SignerName, "sign", "sign requests with")
		}
	case *certificatesv1.ClusterTrustBundle:
		if object.Spec.SignerName != "" && !r.onlyOwnersOrFinalizers() {
			return r.mayActFor(object.Spec.SignerName, "attest", "attest for")
		}
	}
	return nil
}

// mayActFor takes a right to the signer itself, or to all the signers of its domain.
func (r request) mayActFor(signer, verb, deed string) error {
	domain, _, _ := strings.Cut(signer, "/")
	for _, name := range []string{signer, domain + "/*"} {
		action := auth.Action{Verb: verb, GroupResource: schema.GroupResource{Group: certificatesv1.GroupName, Resource: "signers"}, Name: name}
		if allowed, err := r.may(action); allowed || err != nil {
			return err
		}
	}
	return r.forbid("user not permitted to %s signerName %q", deed, signer)
}

// refuseMastersCertificate keeps anyone from being issued rights that no role could take away again.
func refuseMastersCertificate(r request, asked *certificatesv1.CertificateSigningRequest) error {
	block, _ := pem.Decode(asked.Spec.Request)
	if asked.Spec.SignerName != certificatesv1.KubeAPIServerClientSignerName || block == nil {
		return nil
	}
	parsed, err := x509.ParseCertificateRequest(block.Bytes)
	if err == nil && slices.Contains(parsed.Subject.Organization, auth.Masters) {
		return r.forbid("use of %s signer with %s group is not allowed", asked.Spec.SignerName, auth.Masters)
	}
	return err
}
