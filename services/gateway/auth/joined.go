package auth

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/pki"
)

// ErrRemoved is for the certificate of a node that is no longer in the cluster.
var ErrRemoved = errors.New("the certificate's node has been removed from the cluster")

// admissionOf returns a node's Secret if it is the one wanted, and otherwise nil.
func admissionOf(ctx context.Context, objects *replica.Replica, node string, wanted func(*corev1.Secret) bool) (*corev1.Secret, error) {
	if len(validation.IsDNS1123Label(node)) > 0 {
		return nil, nil
	}
	for synced := false; ; synced = true {
		switch secret, err := replica.Find[*corev1.Secret](ctx, objects, kinds.Secret, join.Namespace, join.SecretName(node)); {
		case secret != nil && secret.Type == join.SecretType && secret.DeletionTimestamp == nil && wanted(secret):
			return secret, nil
		case err != nil || synced:
			return nil, err
		}
		// The node may have been added through another gateway a moment ago.
		if err := objects.Sync(ctx); err != nil {
			return nil, err
		}
	}
}

// CheckAdmitted returns ErrRemoved for a certificate that a node got by joining, once its Secret is gone.
func CheckAdmitted(ctx context.Context, objects *replica.Replica, cert *x509.Certificate) error {
	node, admission, joined := pki.AdmissionOf(cert)
	if !joined {
		return nil
	}
	secret, err := admissionOf(ctx, objects, node, func(s *corev1.Secret) bool { return string(s.UID) == admission })
	if secret == nil && err == nil {
		return ErrRemoved
	}
	return err
}

// applicant returns the bearer of a join token, whose UID is that of the node's Secret.
func (a *Authenticator) applicant(ctx context.Context, node, token string) (user User, expired bool, err error) {
	secret, err := admissionOf(ctx, a.replica, node, func(s *corev1.Secret) bool { return matches(token, s.Data[join.DigestKey]) })
	if err != nil {
		return User{}, false, err
	}
	if secret == nil {
		return User{}, false, fmt.Errorf("%w: it is wrong or has been replaced, or its node has been removed", ErrBadToken)
	}
	return User{Subject: pki.Subject{Name: join.UserPrefix + node, Groups: []string{join.Group}}, UID: string(secret.UID)}, join.Expired(secret), nil
}

func joins(user User, a Action) bool {
	asks := a.Verb == "get" && (a.Path == join.ImagesPath || a.Path == join.TermsPath || a.Path == join.ReadyPath)
	return (asks || a.Verb == "post" && a.Path == join.Path) && slices.Contains(user.Groups, join.Group)
}
