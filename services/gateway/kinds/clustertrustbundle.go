package kinds

import (
	"cmp"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/fields"

	"wherry.dev/wherry/services/gateway/kinds/certspec"
)

// ClusterTrustBundle holds root certificates that pods can mount.
var ClusterTrustBundle = define(Kind{
	GroupVersionKind: certificatesv1.SchemeGroupVersion.WithKind("ClusterTrustBundle"),
	Plural:           "clustertrustbundles",
	VersionRequired:  true,
	Columns:          columns{nameColumn, signerColumn},
}, rules[certificatesv1.ClusterTrustBundle]{
	list:     &certificatesv1.ClusterTrustBundleList{},
	name:     nameIsPathSegment,
	validate: certspec.ValidateBundle,
	fields: func(b *certificatesv1.ClusterTrustBundle) fields.Set {
		return fields.Set{"spec.signerName": b.Spec.SignerName}
	},
	cells: func(b *certificatesv1.ClusterTrustBundle) []any {
		return []any{b.Name, cmp.Or(b.Spec.SignerName, none)}
	},
})
