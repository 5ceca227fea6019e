package pki

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
)

// ServerTLS returns a server's configuration from the credentials in dir. It verifies a client's
// certificate if there is one; a listener that insists on one says so in ClientAuth.
func ServerTLS(dir string) (*tls.Config, error) {
	own, roots, err := load(dir)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: []tls.Certificate{own},
		ClientCAs:    roots,
		ClientAuth:   tls.VerifyClientCertIfGiven,
	}, nil
}

// ClientTLS returns a client's configuration from the credentials in dir.
func ClientTLS(dir string) (*tls.Config, error) {
	own, roots, err := load(dir)
	if err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{own}, RootCAs: roots}, nil
}

func load(dir string) (tls.Certificate, *x509.CertPool, error) {
	pair, err := readPair(filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile))
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	own, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return tls.Certificate{}, nil, fmt.Errorf("reading the certificate in %s: %w", dir, err)
	}
	ca, err := ReadCredential(filepath.Join(dir, CAFile))
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return tls.Certificate{}, nil, fmt.Errorf("%s in %s holds no certificate", CAFile, dir)
	}
	return own, roots, nil
}

func readPair(certPath, keyPath string) (Pair, error) {
	cert, err := ReadCredential(certPath)
	if err != nil {
		return Pair{}, err
	}
	key, err := ReadCredential(keyPath)
	return Pair{Cert: cert, Key: key}, err
}

// ReadCredential reads one of the files that the init service writes.
func ReadCredential(path string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return nil, fmt.Errorf("reading credentials, which the init service writes: %w", err)
	}
	return content, nil
}
