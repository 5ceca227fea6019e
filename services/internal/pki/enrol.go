package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Certify signs a client's certificate for a key that is kept elsewhere. The certificate, and each
// renewal of it, names an admission, with whose end it stops counting.
func (a *Authority) Certify(subject Subject, admission string, key crypto.PublicKey) ([]byte, error) {
	return a.Sign(&x509.Certificate{
		Subject:  pkix.Name{CommonName: subject.Name, Organization: subject.Groups, SerialNumber: admission},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, key, Lifetime)
}

// Raw returns the authority's certificate in DER.
func (a *Authority) Raw() []byte { return a.cert.Raw }

// AdmissionOf returns the node and the admission of a certificate from Certify, and false for any other.
func AdmissionOf(cert *x509.Certificate) (node, admission string, ok bool) {
	subject := SubjectOf(cert)
	if node, ok = subject.AgentOf(); !ok {
		node, ok = subject.ProxyOf()
	}
	return node, cert.Subject.SerialNumber, ok && cert.Subject.SerialNumber != ""
}

// Certified reports whether a folder of credentials has its certificate, which is written last.
func Certified(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, CertFile))
	return err == nil
}

// KeepKey makes a folder's key unless it has one, and returns the public half in PKIX form.
func KeepKey(dir string) ([]byte, error) {
	kept, err := os.ReadFile(filepath.Join(dir, KeyFile))
	if errors.Is(err, fs.ErrNotExist) {
		if _, kept, err = newKey(); err == nil {
			err = replace(dir, KeyFile, kept)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("keeping a key in %s: %w", dir, err)
	}
	if block, _ := pem.Decode(kept); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(crypto.Signer); ok {
			return x509.MarshalPKIXPublicKey(key.Public())
		}
	}
	return nil, fmt.Errorf("%s in %s holds no key", KeyFile, dir)
}

// Install completes a folder that has its key.
func Install(dir string, authority *x509.Certificate, certificate []byte) error {
	if err := replace(dir, CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Raw})); err != nil {
		return err
	}
	return replace(dir, CertFile, certificate)
}

func newKey() (key *ecdsa.PrivateKey, inPEM []byte, err error) {
	if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

// replace writes a file in one step, so that neither a reader nor a crash finds half of it.
func replace(dir, name string, content []byte) error {
	draft, err := os.CreateTemp(dir, "."+name)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), filepath.Join(dir, name))
}
