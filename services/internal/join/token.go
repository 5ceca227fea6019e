// Package join is how a node that init does not know gets its certificates: with a token that says
// which node it is for, and which authority to trust.
package join

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A node that has joined is a Secret in kube-system. Its certificates name the Secret's UID, and
// count for as long as that exists.
const (
	Namespace  = "kube-system"
	SecretType = "wherry.dev/node"
	// DigestKey has the token's digest, and ExpiresKey its end. Each Role that has joined is a key
	// too, with the digest of its public key.
	DigestKey  = "sha256"
	ExpiresKey = "expires"
)

const (
	// Path is where the gateway takes a Request.
	Path = "/join"
	// Group has the bearers of tokens, and may use nothing but Path and the routes under it.
	Group = "system:bootstrappers"
	// UserPrefix and the node's name are a bearer's name.
	UserPrefix = "system:bootstrap:"

	tokenPrefix = "wherry-join"
)

// Role is one of a node's two services, each of which has a key of its own.
type Role string

// The roles.
const (
	Agent Role = "agent"
	Proxy Role = "proxy"
)

// Request asks for a certificate.
type Request struct {
	Role Role `json:"role"`
	// PublicKey is in PKIX form.
	PublicKey []byte `json:"publicKey"`
}

// Answer has the certificate, in PEM.
type Answer struct {
	Certificate []byte `json:"certificate"`
}

// SecretName returns the name of a node's Secret.
func SecretName(node string) string { return "wherry-node-" + node }

// Expired reports whether the time of a node's token is over.
func Expired(secret *corev1.Secret) bool {
	end, err := time.Parse(time.RFC3339, string(secret.Data[ExpiresKey]))
	return err != nil || time.Now().After(end)
}

// Token is what a token says of itself.
type Token struct {
	// Pin is the Digest of the authority's certificate.
	Pin, Node string
}

// NewToken returns a token for a node, from an authority whose certificate is in DER.
func NewToken(node string, authority []byte) string {
	return strings.Join([]string{tokenPrefix, rand.Text(), Digest(authority), node}, ".")
}

// Parse reports false for a token of another form.
func Parse(token string) (Token, bool) {
	if parts := strings.SplitN(token, ".", 4); len(parts) == 4 && parts[0] == tokenPrefix {
		return Token{Pin: parts[2], Node: parts[3]}, true
	}
	return Token{}, false
}

// Digest returns SHA-256 in hexadecimal.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
