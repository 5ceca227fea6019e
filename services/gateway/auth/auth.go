// Package auth says who is calling, and whether they may.
package auth

import (
	authenticationv1 "k8s.io/api/authentication/v1"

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
