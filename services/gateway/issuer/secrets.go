package issuer

import (
	"bytes"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

var tokenSecrets = replica.Selection{Kind: kinds.Secret, Fields: fields.OneTermEqualSelector("type", string(corev1.SecretTypeServiceAccountToken))}

// fillSecret gives a ServiceAccount's Secret its token, or removes it if there is no such account.
func (i *Issuer) fillSecret(ctx context.Context, object kinds.Object) (step, error) {
	secret, _ := object.(*corev1.Secret)
	account, err := replica.Find[*corev1.ServiceAccount](ctx, i.Pipeline.Replica, kinds.ServiceAccount, secret.Namespace, secret.Annotations[corev1.ServiceAccountNameKey])
	if err != nil {
		return nil, err
	}
	if uid := secret.Annotations[corev1.ServiceAccountUIDKey]; account == nil || uid != "" && uid != string(account.UID) {
		return remove(secret), nil
	}
	data := secret.Data
	filled := len(data[corev1.ServiceAccountTokenKey]) > 0 && len(data[corev1.ServiceAccountNamespaceKey]) > 0 &&
		bytes.Equal(data[corev1.ServiceAccountRootCAKey], i.Authority.Cert)
	if filled || secret.Immutable != nil && *secret.Immutable {
		return nil, nil
	}
	token, err := i.Tokens.IssueForSecret(account, secret)
	if data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Annotations[corev1.ServiceAccountUIDKey] = string(account.UID)
	secret.Data[corev1.ServiceAccountTokenKey] = []byte(token)
	secret.Data[corev1.ServiceAccountNamespaceKey] = []byte(secret.Namespace)
	secret.Data[corev1.ServiceAccountRootCAKey] = i.Authority.Cert
	return update(secret, ""), err
}
