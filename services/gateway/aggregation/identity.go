package aggregation

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"strings"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/internal/pki"
)

const (
	proxyName   = "front-proxy-client"
	userHeader  = "X-Remote-User"
	uidHeader   = "X-Remote-Uid"
	groupHeader = "X-Remote-Group"
	extraPrefix = "X-Remote-Extra-"
)

// Identity is how an extension server knows that a request comes from a gateway, and so may
// believe the user in its headers.
type Identity struct {
	certificate tls.Certificate
	// settings are what such a server reads from kube-system/extension-apiserver-authentication.
	settings map[string]string
}

// DeriveIdentity makes the same identity in every gateway that has the cluster's authority. It has
// an authority of its own, so that no certificate of the cluster's passes for it, nor it for one.
func DeriveIdentity(cluster pki.Pair) (*Identity, error) {
	parsed, err := tls.X509KeyPair(cluster.Cert, cluster.Key)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate authority: %w", err)
	}
	authority, client := template("front-proxy-ca", 1, parsed.Leaf), template(proxyName, 2, parsed.Leaf)
	authority.IsCA, authority.KeyUsage = true, x509.KeyUsageCertSign
	client.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	authorityKey, err := deriveKey(cluster.Key, authority)
	clientKey, clientErr := deriveKey(cluster.Key, client)
	if err = errors.Join(err, clientErr); err != nil {
		return nil, fmt.Errorf("deriving the front proxy's keys: %w", err)
	}
	// With no source of randomness a signature is the same every time (RFC 6979).
	authorityDER, err := x509.CreateCertificate(nil, authority, authority, authorityKey.Public(), authorityKey)
	clientDER, clientErr := x509.CreateCertificate(nil, client, authority, clientKey.Public(), authorityKey)
	if err = errors.Join(err, clientErr); err != nil {
		return nil, fmt.Errorf("signing the front proxy's certificates: %w", err)
	}
	list := func(only string) string { return `["` + only + `"]` }
	return &Identity{
		certificate: tls.Certificate{Certificate: [][]byte{clientDER}, PrivateKey: clientKey},
		settings: map[string]string{
			"client-ca-file":                     string(cluster.Cert),
			"requestheader-client-ca-file":       string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authorityDER})),
			"requestheader-allowed-names":        list(proxyName),
			"requestheader-username-headers":     list(userHeader),
			"requestheader-uid-headers":          list(uidHeader),
			"requestheader-group-headers":        list(groupHeader),
			"requestheader-extra-headers-prefix": list(extraPrefix),
		},
	}, nil
}

func template(name string, serial int64, lifeOf *x509.Certificate) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, SerialNumber: big.NewInt(serial), NotBefore: lifeOf.NotBefore, NotAfter: lifeOf.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}
}

func deriveKey(secret []byte, holder *x509.Certificate) (*ecdsa.PrivateKey, error) {
	scalar, err := hkdf.Key(sha256.New, secret, nil, "wherry "+holder.Subject.CommonName, 32)
	if err != nil {
		return nil, err
	}
	return ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar)
}

func headersOf(user auth.User) http.Header {
	header := http.Header{userHeader: {user.Name}, groupHeader: user.Groups}
	if user.UID != "" {
		header.Set(uidHeader, user.UID)
	}
	for key, values := range user.Extra {
		header[http.CanonicalHeaderKey(extraPrefix+escapeKey(key))] = values
	}
	return header
}

// escapeKey percent-encodes whatever a header's name might not carry. The server undoes it.
func escapeKey(key string) string {
	var escaped strings.Builder
	for _, b := range []byte(key) {
		if 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '-' || b == '.' {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
	}
	return escaped.String()
}
