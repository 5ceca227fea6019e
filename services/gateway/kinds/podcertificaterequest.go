package kinds

import (
	"cmp"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds/certspec"
)

// PodCertificateRequest asks a signer for a certificate that a pod mounts.
var PodCertificateRequest = define(Kind{
	GroupVersionKind: certificatesv1.SchemeGroupVersion.WithKind("PodCertificateRequest"),
	Plural:           "podcertificaterequests",
	StatusAlone:      true,
	Namespaced:       true,
	VersionRequired:  true,
	Columns: columns{
		nameColumn,
		text("PodName", "The pod."),
		text("ServiceAccountName", "The pod's service account."),
		text("NodeName", "The pod's node."),
		signerColumn,
		text("State", "How far the request has come."),
		text("UnverifiedUserAnnotations", "What the pod's author tells the signer."),
	},
}, rules[certificatesv1.PodCertificateRequest]{
	list: &certificatesv1.PodCertificateRequestList{},
	defaults: func(r *certificatesv1.PodCertificateRequest) {
		r.Spec.MaxExpirationSeconds = cmp.Or(r.Spec.MaxExpirationSeconds, new(int32(24*60*60)))
	},
	prepare: func(r, old *certificatesv1.PodCertificateRequest) {
		r.Status = ptr.Deref(old, certificatesv1.PodCertificateRequest{}).Status
	},
	validate: certspec.ValidatePodRequest,
	parts: map[string]part[certificatesv1.PodCertificateRequest]{
		"status": {func(r, old *certificatesv1.PodCertificateRequest) { r.Spec = old.Spec }, certspec.ValidatePodStatus},
	},
	fields: func(r *certificatesv1.PodCertificateRequest) fields.Set {
		return fields.Set{"spec.signerName": r.Spec.SignerName, "spec.podName": r.Spec.PodName, "spec.nodeName": string(r.Spec.NodeName)}
	},
	cells: func(r *certificatesv1.PodCertificateRequest) []any {
		s := &r.Spec
		return []any{
			r.Name, s.PodName, s.ServiceAccountName, string(s.NodeName), s.SignerName,
			cmp.Or(certspec.Outcome(r), "Pending"), labels.FormatLabels(s.UnverifiedUserAnnotations),
		}
	},
})
