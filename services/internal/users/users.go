// Package users is the form of the people that `wherry user add` makes. Each is a Secret that holds
// the digest of their token, so deleting it revokes them, and reading it gives nothing away.
package users

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	// Namespace holds the Secrets.
	Namespace = "kube-system"
	// SecretType is their type, and DigestKey their one key.
	SecretType = "wherry.dev/user"
	DigestKey  = "sha256"
	// Label has the user's name, on their Secret and their binding.
	Label = "wherry.dev/user"

	prefix = "wherry-user"
)

// ObjectName returns the name of a user's Secret and binding.
func ObjectName(user string) string { return prefix + "-" + user }

// NewToken returns a token that says whose it is.
func NewToken(user string) string { return prefix + "." + rand.Text() + "." + user }

// Claimed returns whose a token says that it is, or false if it is of another form.
func Claimed(token string) (user string, ok bool) {
	if parts := strings.SplitN(token, ".", 3); len(parts) == 3 && parts[0] == prefix {
		return parts[2], true
	}
	return "", false
}

// Digest returns what a Secret holds of a token.
func Digest(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return hex.AppendEncode(nil, sum[:])
}
