package pki

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"wherry.dev/wherry/services/internal/service"
)

const (
	// lookEvery bounds a wait, because timers stand still while a laptop sleeps.
	lookEvery    = time.Minute
	retryAfter   = time.Second
	renewTimeout = 10 * time.Second
)

// Credentials are a service's certificate, which may be renewed under its connections, and the
// authority that it trusts.
type Credentials struct {
	dir   string
	roots *x509.CertPool
	// authority is the first of the roots, in DER.
	authority []byte
	own       atomic.Pointer[tls.Certificate]
}

// Load reads the credentials in dir.
func Load(dir string) (*Credentials, error) {
	c := &Credentials{dir: dir, roots: x509.NewCertPool()}
	ca, err := ReadCredential(filepath.Join(dir, CAFile))
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(ca)
	if block == nil || !c.roots.AppendCertsFromPEM(ca) {
		return nil, fmt.Errorf("%s in %s holds no certificate", CAFile, dir)
	}
	c.authority = block.Bytes
	return c, c.reload()
}

func (c *Credentials) reload() error {
	pair, err := readPair(filepath.Join(c.dir, CertFile), filepath.Join(c.dir, KeyFile))
	if err != nil {
		return err
	}
	own, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return fmt.Errorf("reading the certificate in %s: %w", c.dir, err)
	}
	// A server shows the authority too, for a node that joins knows it only by its digest.
	if slices.Contains(own.Leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
		own.Certificate = append(own.Certificate, c.authority)
	}
	c.own.Store(&own)
	return nil
}

// ServerTLS verifies a client's certificate if there is one. A listener that insists on one says
// so in ClientAuth.
func (c *Credentials) ServerTLS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, ClientCAs: c.roots, ClientAuth: tls.VerifyClientCertIfGiven,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.own.Load(), nil },
	}
}

// ClientTLS is for connections to the gateway.
func (c *Credentials) ClientTLS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, RootCAs: c.roots,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.own.Load(), nil },
	}
}

// Certificate returns the one that is in use.
func (c *Credentials) Certificate() *x509.Certificate { return c.own.Load().Leaf }

// Due returns when the certificate should be renewed: with a third of its life left.
func (c *Credentials) Due() time.Time {
	cert := c.Certificate()
	return cert.NotAfter.Add(-LifetimeOf(cert) / 3)
}

// Keep replaces the certificate, on disk too, with what renew returns whenever it is due, until ctx ends.
func (c *Credentials) Keep(ctx context.Context, renew func(context.Context) ([]byte, error)) {
	for pause := time.Duration(0); service.Pause(ctx, pause); {
		if pause = min(time.Until(c.Due()), lookEvery); pause > 0 {
			continue
		}
		if err := c.renew(ctx, renew); err != nil && ctx.Err() == nil {
			slog.Warn("could not renew the certificate; once it has expired, `docker compose up` or the node's join token does so", "expires", c.Certificate().NotAfter, "error", err)
			pause = retryAfter
		} else if time.Now().After(c.Due()) {
			// The gateway's clock is far behind this one.
			pause = retryAfter
		}
	}
}

func (c *Credentials) renew(ctx context.Context, renew func(context.Context) ([]byte, error)) error {
	// Init, or a replica that shares the folder, may have been there first.
	if err := c.reload(); err != nil || time.Now().Before(c.Due()) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	renewed, err := renew(ctx)
	if err != nil {
		return err
	}
	// The key stays, so that the change is one rename.
	if err := replace(c.dir, CertFile, renewed); err != nil {
		return err
	}
	if err := c.reload(); err != nil {
		return err
	}
	slog.Info("renewed the certificate", "expires", c.Certificate().NotAfter)
	return nil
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
