// Package pki is the cluster's certificate authority and the identities that it vouches for.
package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"time"
)

// The files in a folder of credentials.
const (
	CAFile    = "ca.crt"
	CAKeyFile = "ca.key"
	CertFile  = "tls.crt"
	KeyFile   = "tls.key"
)

const (
	// Lifetime is that of a service's certificate, and the longest of any but the authority's.
	Lifetime = 365 * 24 * time.Hour
	// The authority is in every kubeconfig that was handed out, where nothing could renew it.
	authorityLifetime = 100 * Lifetime
	// A certificate is valid a little before it is made, because hosts' clocks differ.
	clockSkew = time.Hour
)

// Pair is a certificate and its private key, both in PEM.
type Pair struct {
	Cert, Key []byte
}

// Authority signs the cluster's certificates. Its Pair is its own.
type Authority struct {
	Pair
	cert *x509.Certificate
	key  crypto.PrivateKey
}

// NewAuthority makes a new, self-signed authority.
func NewAuthority() (*Authority, error) {
	pair, err := newPair(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "wherry-ca"},
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, authorityLifetime, nil)
	if err != nil {
		return nil, err
	}
	return authorityOf(pair)
}

// LoadAuthority reads the authority that is kept in dir.
func LoadAuthority(dir string) (*Authority, error) {
	pair, err := readPair(filepath.Join(dir, CAFile), filepath.Join(dir, CAKeyFile))
	if err != nil {
		return nil, err
	}
	return authorityOf(pair)
}

func authorityOf(pair Pair) (*Authority, error) {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate authority: %w", err)
	}
	return &Authority{Pair: pair, cert: parsed.Leaf, key: parsed.PrivateKey}, nil
}

// Issue makes a key and a certificate for subject.
func (a *Authority) Issue(subject Subject) (Pair, error) {
	return newPair(templateOf(subject), Lifetime, a)
}

// Reissue makes a certificate for subject that has the key of an old one.
func (a *Authority) Reissue(subject Subject, old *x509.Certificate) ([]byte, error) {
	return a.Sign(templateOf(subject), old.PublicKey, Lifetime)
}

func templateOf(subject Subject) *x509.Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: subject.Name, Organization: subject.Groups},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for _, host := range subject.Hosts {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

// newPair gives template a new key, and has it signed by the authority, or by itself if that is nil.
func newPair(template *x509.Certificate, lifetime time.Duration, by *Authority) (Pair, error) {
	key, inPEM, err := newKey()
	if err != nil {
		return Pair{}, fmt.Errorf("making a key for %s: %w", template.Subject.CommonName, err)
	}
	if by == nil {
		by = &Authority{cert: template, key: key}
	}
	cert, err := by.Sign(template, key.Public(), lifetime)
	return Pair{Cert: cert, Key: inPEM}, err
}

// Sign dates template, and returns it as a certificate for key, in PEM.
func (a *Authority) Sign(template *x509.Certificate, key crypto.PublicKey, lifetime time.Duration) ([]byte, error) {
	now := time.Now()
	template.NotBefore, template.NotAfter = now.Add(-clockSkew), now.Add(lifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key, a.key)
	if err != nil {
		return nil, fmt.Errorf("signing a certificate for %s: %w", template.Subject.CommonName, err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), nil
}

// Renew returns a certificate like one that the authority has signed, from now on.
func (a *Authority) Renew(old *x509.Certificate, lifetime time.Duration) ([]byte, error) {
	return a.Sign(&x509.Certificate{
		RawSubject: old.RawSubject, KeyUsage: old.KeyUsage, ExtKeyUsage: old.ExtKeyUsage, DNSNames: old.DNSNames, IPAddresses: old.IPAddresses,
	}, old.PublicKey, lifetime)
}

// LifetimeOf returns the lifetime that a certificate was signed with.
func LifetimeOf(cert *x509.Certificate) time.Duration {
	return cert.NotAfter.Sub(cert.NotBefore) - clockSkew
}
