// Package auth says who is calling, and whether they may.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/internal/pki"
)

// User is an authenticated caller, however they proved it.
type User = pki.Subject

// GatewayManager owns the fields that the gateway sets by itself.
const GatewayManager = "kube-apiserver"

// masters is the group that may do anything.
const masters = "system:masters"

var (
	// Administrator is whoever has the cluster's token.
	Administrator = User{Name: "admin", Groups: []string{masters}}
	// Gateway is the author of the objects that every cluster has.
	Gateway = User{Name: "system:apiserver", Groups: []string{masters}}
)

// Describe returns a user as API objects show one.
func Describe(user User) authenticationv1.UserInfo {
	return authenticationv1.UserInfo{Username: user.Name, Groups: append(slices.Clone(user.Groups), "system:authenticated")}
}

// Authenticator identifies the callers of the HTTP API.
type Authenticator struct {
	token [sha256.Size]byte
}

// NewAuthenticator returns an authenticator that knows the administrator's token.
func NewAuthenticator(token string) *Authenticator {
	return &Authenticator{sha256.Sum256([]byte(token))}
}

// Authenticate returns who made a request, or a 401.
func (a *Authenticator) Authenticate(r *http.Request) (User, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return User{}, apierrors.NewUnauthorized("Unauthorized: the request has no bearer token; with curl, pass -K .wherry/curlrc")
	}
	// Comparing digests takes the same time whatever the token's length.
	if digest := sha256.Sum256([]byte(token)); subtle.ConstantTimeCompare(digest[:], a.token[:]) != 1 {
		return User{}, apierrors.NewUnauthorized("Unauthorized: the bearer token is not one of this cluster's")
	}
	return Administrator, nil
}
