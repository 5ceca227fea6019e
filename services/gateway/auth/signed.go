package auth

import (
	"crypto/sha256"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// signedKept is how many tokens are remembered to have a good signature, which takes longer to check
// than the rest of a write.
const signedKept = 4096

var (
	validity = []jwt.ParserOption{jwt.WithValidMethods([]string{jwt.SigningMethodES256.Alg()}), jwt.WithIssuer(Issuer), jwt.WithLeeway(time.Minute)}
	timely   = jwt.NewValidator(validity...)
)

// claimsOf returns the claims of a token that this cluster has signed, and that is valid now.
// They are shared, so they must not be changed.
func (t *Tokens) claimsOf(token string) (*claims, error) {
	digest := sha256.Sum256([]byte(token))
	kept, _ := t.signed.Get(digest)
	if c, known := kept.(*claims); known {
		return c, timely.Validate(c)
	}
	c := &claims{}
	parsed, err := jwt.ParseWithClaims(token, c, t.keyFor, validity...)
	// An inherited key can be withdrawn.
	if err == nil && parsed.Header["kid"] == t.public.ID {
		t.signed.Add(digest, c)
	}
	return c, err
}
