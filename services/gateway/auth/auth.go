// Package auth says who is calling, and whether they may.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/internal/pki"
)

// User is an authenticated caller, however they proved it.
type User struct {
	pki.Subject
	UID   string
	Extra map[string]authenticationv1.ExtraValue
}

// Info returns a user as API objects show one.
func (u User) Info() authenticationv1.UserInfo {
	return authenticationv1.UserInfo{Username: u.Name, UID: u.UID, Groups: u.Groups, Extra: u.Extra}
}

// GatewayManager owns the fields that the gateway sets by itself.
const GatewayManager = "kube-apiserver"

const (
	// Masters is the group that may do anything.
	Masters = "system:masters"
	// Authenticated is the group that every caller of the HTTP API is in.
	Authenticated = "system:authenticated"
)

var (
	// Administrator is whoever has the cluster's token.
	Administrator = User{Subject: pki.Subject{Name: "admin", Groups: []string{Masters, Authenticated}}, UID: "admin"}
	// Gateway is the author of the objects that every cluster has.
	Gateway = User{Subject: pki.Subject{Name: "system:apiserver", Groups: []string{Masters}}}
)

// Authenticator identifies the callers of the HTTP API.
type Authenticator struct {
	*Tokens
	administrator [sha256.Size]byte
	authorizer    *Authorizer
}

// NewAuthenticator returns an authenticator that knows the administrator's token.
func NewAuthenticator(administrator string, tokens *Tokens, authorizer *Authorizer) *Authenticator {
	return &Authenticator{tokens, sha256.Sum256([]byte(administrator)), authorizer}
}

// Authenticate returns on whose behalf a request is made, or a 401.
func (a *Authenticator) Authenticate(r *http.Request) (User, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return User{}, apierrors.NewUnauthorized("Unauthorized: the request has no bearer token; with curl, pass -K .wherry/curlrc")
	}
	user, _, err := a.Review(r.Context(), token, nil)
	if errors.Is(err, ErrBadToken) {
		return User{}, apierrors.NewUnauthorized("Unauthorized: " + err.Error())
	}
	if err != nil {
		return User{}, err
	}
	return a.impersonate(r, user)
}

// Review returns whose a token is, and for which of some audiences. None means the API's own.
func (a *Authenticator) Review(ctx context.Context, token string, audiences []string) (User, []string, error) {
	if len(audiences) == 0 {
		audiences = []string{Issuer}
	}
	// Comparing digests takes the same time whatever the token's length.
	if digest := sha256.Sum256([]byte(token)); subtle.ConstantTimeCompare(digest[:], a.administrator[:]) == 1 {
		shared, err := sharedAudiences([]string{Issuer}, audiences)
		return Administrator, shared, err
	}
	return a.verify(ctx, token, audiences)
}
