package auth

import (
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/base64"

	"github.com/golang-jwt/jwt/v5"
)

// Where others learn how to check a ServiceAccount's token for themselves.
const (
	ConfigurationPath = "/.well-known/openid-configuration"
	KeysPath          = "/openid/v1/jwks"
)

// Configuration is the OpenID Connect discovery document.
type Configuration struct {
	Issuer        string   `json:"issuer"`
	Keys          string   `json:"jwks_uri"`
	ResponseTypes []string `json:"response_types_supported"`
	SubjectTypes  []string `json:"subject_types_supported"`
	Algorithms    []string `json:"id_token_signing_alg_values_supported"`
}

// KeySet is a JSON Web Key Set.
type KeySet struct {
	Keys []PublicKey `json:"keys"`
}

// PublicKey is a JSON Web Key on an elliptic curve.
type PublicKey struct {
	Use       string `json:"use"`
	Type      string `json:"kty"`
	ID        string `json:"kid"`
	Curve     string `json:"crv"`
	Algorithm string `json:"alg"`
	X         string `json:"x"`
	Y         string `json:"y"`
}

func publicKeyOf(key *ecdsa.PrivateKey) (PublicKey, error) {
	// A byte for the form, and then both coordinates.
	point, err := key.PublicKey.Bytes()
	if err != nil {
		return PublicKey{}, err
	}
	id, half, text := sha256.Sum256(point), 1+len(point)/2, base64.RawURLEncoding.EncodeToString
	return PublicKey{"sig", "EC", text(id[:]), key.Params().Name, jwt.SigningMethodES256.Alg(), text(point[1:half]), text(point[half:])}, nil
}

// Configuration describes the tokens' issuer.
func (t *Tokens) Configuration() Configuration {
	return Configuration{Issuer, Issuer + KeysPath, []string{"id_token"}, []string{"public"}, []string{t.public.Algorithm}}
}
