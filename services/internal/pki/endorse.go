package pki

import (
	"crypto/x509"
	"time"
)

// ParseAuthority returns the authority that has a certificate and its key.
func ParseAuthority(pair Pair) (*Authority, error) { return authorityOf(pair) }

// Endorse cross-signs another authority. A server that sends the result along with its certificate
// from that one is accepted by clients who trust only this one.
func (a *Authority) Endorse(other *Authority) ([]byte, error) {
	return a.Sign(&x509.Certificate{
		// All authorities have one name, so these are what tells them apart.
		SubjectKeyId: other.cert.SubjectKeyId, AuthorityKeyId: a.cert.SubjectKeyId,
		RawSubject: other.cert.RawSubject, KeyUsage: other.cert.KeyUsage, IsCA: true, BasicConstraintsValid: true,
	}, other.cert.PublicKey, time.Until(a.cert.NotAfter))
}
