package admission

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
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

// restrictCertificateRequest lets a signer believe what a node says of a pod: the node can ask only
// for what a pod of its own mounts.
func (r request) restrictCertificateRequest(node string) error {
	asked, ok := r.Object.(*certificatesv1.PodCertificateRequest)
	if !ok || r.Old != nil {
		return r.forbid("node %q can only create a PodCertificateRequest", node)
	}
	spec := asked.Spec
	pod, podErr := pipeline.Find[*corev1.Pod](r.tx, kinds.Pod, r.Namespace, spec.PodName)
	account, accountErr := pipeline.Find[*corev1.ServiceAccount](r.tx, kinds.ServiceAccount, r.Namespace, spec.ServiceAccountName)
	self, nodeErr := pipeline.Find[*corev1.Node](r.tx, kinds.Node, "", node)
	switch err := cmp.Or(podErr, accountErr, nodeErr); {
	case err != nil:
		return err
	case self == nil || string(spec.NodeName) != node || spec.NodeUID != self.UID:
		return r.forbid("node %q can ask only under its own name and UID", node)
	case pod == nil || pod.UID != spec.PodUID || pod.Spec.NodeName != node:
		return r.forbid("node %q runs no pod %q with this UID", node, spec.PodName)
	case account == nil || account.UID != spec.ServiceAccountUID || pod.Spec.ServiceAccountName != account.Name:
		return r.forbid("pod %q does not have this service account", pod.Name)
	case !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(s corev1.VolumeProjection) bool {
			return s.PodCertificate != nil && s.PodCertificate.SignerName == spec.SignerName
		})
	}):
		return r.forbid("pod %q mounts no certificate of the signer %q", pod.Name, spec.SignerName)
	}
	return nil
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
