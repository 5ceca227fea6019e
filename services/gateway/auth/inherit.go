package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"

	"github.com/golang-jwt/jwt/v5"
)

// inheritedKey checks the tokens of a cluster that this one was restored from.
type inheritedKey struct {
	key    *ecdsa.PublicKey
	public PublicKey
}

// VerifyingKey returns the public half of the signing key that derives from a secret.
func VerifyingKey(secret []byte) ([]byte, error) {
	tokens, err := NewTokens(nil, secret)
	if err != nil {
		return nil, err
	}
	return tokens.key.PublicKey.Bytes()
}

// Inherit replaces the keys, from VerifyingKey, whose tokens are accepted beside the cluster's own.
func (t *Tokens) Inherit(points [][]byte) error {
	var keys []inheritedKey
	for _, point := range points {
		key, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point)
		if err != nil {
			return err
		}
		public, err := publicKeyOf(&ecdsa.PrivateKey{PublicKey: *key})
		if err != nil {
			return err
		}
		keys = append(keys, inheritedKey{key, public})
	}
	t.inherited.Store(&keys)
	return nil
}

func (t *Tokens) verifyingKeys() []inheritedKey {
	keys := []inheritedKey{{&t.key.PublicKey, t.public}}
	if inherited := t.inherited.Load(); inherited != nil {
		return append(keys, *inherited...)
	}
	return keys
}

// keyFor is a jwt.Keyfunc.
func (t *Tokens) keyFor(token *jwt.Token) (any, error) {
	for _, known := range t.verifyingKeys() {
		if token.Header["kid"] == known.public.ID {
			return known.key, nil
		}
	}
	return nil, ErrBadToken
}

// Keys returns what checks the tokens' signatures.
func (t *Tokens) Keys() (set KeySet) {
	for _, known := range t.verifyingKeys() {
		set.Keys = append(set.Keys, known.public)
	}
	return set
}
