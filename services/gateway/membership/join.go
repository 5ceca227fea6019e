package membership

import (
	"context"
	"crypto/ecdsa"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/pki"
)

var identities = map[join.Role]func(node string) pki.Subject{join.Agent: pki.Agent, join.Proxy: pki.Proxy}

func forbid(why error) error { return apierrors.NewForbidden(schema.GroupResource{}, "", why) }

// Join certifies one key for each role of a token's node. It certifies those two again for as long as the
// node exists, which gains nobody anything who does not have them.
func (m *Members) Join(ctx context.Context, user auth.User, asked join.Request) (join.Answer, error) {
	node, isApplicant := strings.CutPrefix(user.Name, join.UserPrefix)
	if !isApplicant {
		return join.Answer{}, forbid(errors.New("a node joins with its own token, which `wherry node add` gives it"))
	}
	identity := identities[asked.Role]
	parsed, _ := x509.ParsePKIXPublicKey(asked.PublicKey)
	key, isKey := parsed.(*ecdsa.PublicKey)
	if identity == nil || !isKey {
		return join.Answer{}, apierrors.NewBadRequest(`a join needs the role "agent" or "proxy", and an ECDSA publicKey in PKIX form`)
	}
	digest := join.Digest(asked.PublicKey)
	_, err := m.Pipeline.Run(ctx, pipeline.Request{User: auth.Gateway, Reaction: true}, func(tx *pipeline.Tx) error {
		secret, err := pipeline.Find[*corev1.Secret](tx, kinds.Secret, join.Namespace, join.SecretName(node))
		if err != nil {
			return err
		}
		if secret == nil || string(secret.UID) != user.UID {
			return forbid(fmt.Errorf("node %s has been removed", node))
		}
		switch earlier, used := secret.Data[string(asked.Role)]; {
		case !used && join.Expired(secret):
			return apierrors.NewUnauthorized("the token is not valid: it has expired")
		case used && string(earlier) != digest:
			return forbid(fmt.Errorf("the token has been used for the %s of node %s; remove the node and add it again", asked.Role, node))
		}
		secret = secret.DeepCopy()
		secret.Data[string(asked.Role)] = []byte(digest)
		_, err = tx.Update(secretTarget(node), secret)
		return err
	})
	if err != nil {
		return join.Answer{}, err
	}
	certificate, err := m.Authority.Certify(identity(node), user.UID, key)
	return join.Answer{Certificate: certificate}, err
}
