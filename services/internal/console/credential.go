package console

import (
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net/http"
	"strings"
)

// Credential is how somebody proved who they were when they asked for a ticket. Each request of the
// session shows it to the API again, so a session ends when its token or its user does.
type Credential struct {
	Header      http.Header `json:"header,omitempty"`
	Certificate []byte      `json:"certificate,omitempty"`
}

func identifies(header string) bool {
	return header == "Authorization" || strings.HasPrefix(header, "Impersonate-")
}

// CredentialOf returns the credential of a request that the API has authenticated.
func CredentialOf(r *http.Request) Credential {
	c := Credential{Header: r.Header.Clone()}
	maps.DeleteFunc(c.Header, func(name string, _ []string) bool { return !identifies(name) })
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		c.Certificate = r.TLS.VerifiedChains[0][0].Raw
	}
	return c
}

// on returns a request that has this credential and no other.
func (c Credential) on(r *http.Request) *http.Request {
	r = r.Clone(r.Context())
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return identifies(name) })
	maps.Copy(r.Header, c.Header)
	if certificate, err := x509.ParseCertificate(c.Certificate); err == nil {
		r.TLS = &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{certificate}}}
	}
	return r
}
