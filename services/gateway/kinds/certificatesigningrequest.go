package kinds

import (
	"cmp"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/duration"

	"wherry.dev/wherry/services/gateway/kinds/certspec"
)

// CertificateSigningRequest asks a signer for a certificate.
var CertificateSigningRequest = define(Kind{
	GroupVersionKind: certificatesv1.SchemeGroupVersion.WithKind("CertificateSigningRequest"),
	Plural:           "certificatesigningrequests",
	ShortNames:       []string{"csr"},
	Unowned:          map[string]string{"": "spec", "status": "status.conditions", "approval": "status.certificate"},
	Columns: columns{
		nameColumn, ageColumn, signerColumn,
		text("Requestor", "Who asked."),
		text("RequestedDuration", "How long the certificate should last."),
		text("Condition", "How far the request has come."),
	},
}, rules[certificatesv1.CertificateSigningRequest]{
	list: &certificatesv1.CertificateSigningRequestList{},
	name: nameIsPathSegment,
	setRequester: func(r *certificatesv1.CertificateSigningRequest, user authenticationv1.UserInfo) {
		r.Spec.Username, r.Spec.UID, r.Spec.Groups, r.Spec.Extra = user.Username, user.UID, user.Groups, map[string]certificatesv1.ExtraValue{}
		for key, values := range user.Extra {
			r.Spec.Extra[key] = certificatesv1.ExtraValue(values)
		}
	},
	prepare: func(r, old *certificatesv1.CertificateSigningRequest) {
		r.Status = certificatesv1.CertificateSigningRequestStatus{}
		if old != nil {
			r.Spec, r.Status = old.Spec, old.Status
		}
	},
	validate: certspec.ValidateRequest,
	parts: map[string]part[certificatesv1.CertificateSigningRequest]{
		"status":   {certspec.PrepareStatus, certspec.ValidateStatus},
		"approval": {certspec.PrepareApproval, certspec.ValidateApproval},
	},
	fields: func(r *certificatesv1.CertificateSigningRequest) fields.Set {
		return fields.Set{"spec.signerName": r.Spec.SignerName}
	},
	cells: signingRequestCells,
})

var signerColumn = text("SignerName", "The signer.")

func signingRequestCells(r *certificatesv1.CertificateSigningRequest) []any {
	lifetime, states := none, []string{"Pending"}
	if seconds := r.Spec.ExpirationSeconds; seconds != nil {
		lifetime = duration.HumanDuration(time.Duration(*seconds) * time.Second)
	}
	for _, c := range r.Status.Conditions {
		switch c.Type {
		case certificatesv1.CertificateApproved, certificatesv1.CertificateDenied:
			states[0] = string(c.Type)
		case certificatesv1.CertificateFailed:
			states = append(states, string(c.Type))
		}
	}
	if len(r.Status.Certificate) > 0 {
		states = append(states, "Issued")
	}
	return []any{r.Name, age(r), cmp.Or(r.Spec.SignerName, none), r.Spec.Username, lifetime, joined(states, "")}
}
