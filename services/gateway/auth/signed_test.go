package auth

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func TestATokenWhoseSignatureIsRememberedStillExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tokens, err := NewTokens(nil, []byte("secret"))
		if err != nil {
			t.Fatal(err)
		}
		token, _ := tokens.sign(&claims{RegisteredClaims: jwt.RegisteredClaims{Issuer: Issuer, ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour))}})
		if _, err := tokens.claimsOf(token); err != nil || tokens.signed.Len() != 1 {
			t.Fatalf("a good token gives %v, and %d are remembered", err, tokens.signed.Len())
		}
		for range 2 {
			if _, err := tokens.claimsOf(token[:len(token)-8] + "AAAAAAAA"); err == nil {
				t.Error("a token with another signature was taken")
			}
		}
		time.Sleep(time.Hour + 2*time.Minute)
		if _, err := tokens.claimsOf(token); !errors.Is(err, jwt.ErrTokenExpired) {
			t.Errorf("after its time it gives %v", err)
		}
	})
}
