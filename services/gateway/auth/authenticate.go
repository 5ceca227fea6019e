package auth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/users"
)

const credentialID = "authentication.kubernetes.io/credential-id"

// Authenticator identifies the callers of the HTTP API.
type Authenticator struct {
	*Tokens
	Authorizer *Authorizer
	// AdministratorToken is asked each time, so that a rotation holds at once.
	AdministratorToken func() ([]byte, error)
}

// Authenticate returns who has made a request, or a 401.
func (a *Authenticator) Authenticate(r *http.Request) (User, error) {
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		if err := CheckAdmitted(r.Context(), a.replica, r.TLS.VerifiedChains[0][0]); errors.Is(err, ErrRemoved) {
			return User{}, apierrors.NewUnauthorized("Unauthorized: " + err.Error())
		} else if err != nil {
			return User{}, err
		}
		return holderOf(r.TLS.VerifiedChains[0][0])
	}
	token := bearerOf(r.Header)
	if token == "" {
		return User{}, apierrors.NewUnauthorized("Unauthorized: the request has no bearer token; with curl, pass -K .wherry/curlrc")
	}
	user, err := a.bearer(r, token)
	if errors.Is(err, ErrBadToken) {
		return User{}, apierrors.NewUnauthorized("Unauthorized: " + err.Error())
	}
	return user, err
}

func (a *Authenticator) bearer(r *http.Request, token string) (User, error) {
	if claims, isJoining := join.Parse(token); isJoining && r.URL.Path == join.Path {
		// Whether its age matters there depends on the key, which membership judges.
		user, _, err := a.applicant(r.Context(), claims.Node, token)
		return user, err
	}
	user, _, err := a.Review(r.Context(), token, nil)
	return user, err
}

// TokenProtocol starts the WebSocket subprotocol in which a browser, which can set no header, sends a token.
const TokenProtocol = "base64url.bearer.authorization.k8s.io."

func bearerOf(header http.Header) string {
	if scheme, token, _ := strings.Cut(header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	for offered := range strings.SplitSeq(strings.Join(header.Values("Sec-Websocket-Protocol"), ","), ",") {
		if encoded, ok := strings.CutPrefix(strings.TrimSpace(offered), TokenProtocol); ok {
			token, _ := base64.RawURLEncoding.DecodeString(encoded) // What is left of a spoilt one is refused.
			return string(token)
		}
	}
	return ""
}

func holderOf(cert *x509.Certificate) (User, error) {
	// A connection can outlast the certificate that opened it.
	if time.Now().After(cert.NotAfter) {
		return User{}, apierrors.NewUnauthorized("Unauthorized: the client certificate has expired")
	}
	user := User{Subject: pki.SubjectOf(cert), Extra: map[string]authenticationv1.ExtraValue{credentialID: {fmt.Sprintf("X509SHA256=%x", sha256.Sum256(cert.Raw))}}}
	if user.Name == "" {
		return User{}, apierrors.NewUnauthorized("Unauthorized: the client certificate has no common name")
	}
	user.Groups = append(user.Groups, Authenticated)
	return user, nil
}

// Review returns whose a token is, and for which of some audiences. None means the API's own.
func (a *Authenticator) Review(ctx context.Context, token string, audiences []string) (user User, shared []string, err error) {
	if len(audiences) == 0 {
		audiences = []string{Issuer}
	}
	claims, isJoining := join.Parse(token)
	switch name, isPersonal := users.Claimed(token); {
	case isJoining:
		var expired bool
		if user, expired, err = a.applicant(ctx, claims.Node, token); expired {
			err = fmt.Errorf("%w: it has expired", ErrBadToken)
		}
	case isPersonal:
		user, err = a.person(ctx, name, token)
	case strings.Count(token, ".") == 2:
		return a.verify(ctx, token, audiences)
	default:
		user, err = a.administrator(token)
	}
	if err != nil {
		return User{}, nil, err
	}
	shared, err = sharedAudiences([]string{Issuer}, audiences)
	return user, shared, err
}

// matches takes the same time whatever the token is.
func matches(token string, digest []byte) bool {
	return subtle.ConstantTimeCompare(users.Digest(token), digest) == 1
}

func (a *Authenticator) administrator(token string) (User, error) {
	known, err := a.AdministratorToken()
	if err != nil {
		return User{}, err
	}
	if !matches(token, users.Digest(string(bytes.TrimSpace(known)))) {
		return User{}, ErrBadToken
	}
	return Administrator, nil
}

func (a *Authenticator) person(ctx context.Context, name, token string) (User, error) {
	// With no colon in it, a name cannot be a service's or a ServiceAccount's.
	if len(validation.IsDNS1123Subdomain(name)) > 0 || name == Administrator.Name {
		return User{}, ErrBadToken
	}
	for synced := false; ; synced = true {
		secret, err := replica.Find[*corev1.Secret](ctx, a.replica, kinds.Secret, users.Namespace, users.ObjectName(name))
		switch {
		case err != nil:
			return User{}, err
		case secret != nil && secret.Type == users.SecretType && secret.DeletionTimestamp == nil && matches(token, secret.Data[users.DigestKey]):
			return User{Subject: pki.Subject{Name: name, Groups: []string{Authenticated}}, UID: string(secret.UID)}, nil
		case synced:
			return User{}, fmt.Errorf("%w: it is wrong, or its user has been removed", ErrBadToken)
		}
		// The user may have been added through another gateway a moment ago.
		if err := a.replica.Sync(ctx); err != nil {
			return User{}, err
		}
	}
}
