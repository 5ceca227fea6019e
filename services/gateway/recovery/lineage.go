package recovery

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/backup"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/service"
)

// lineageKey holds the ancestors. With no dot in its resource, no definition can bring it into the API.
const lineageKey = replica.Root + "lineage/ancestors"

// ancestor is a cluster that this one was restored from, directly or not. None of it is secret.
type ancestor struct {
	// Authority is its certificate, and Endorsement that authority's signature of its heir's. Both are PEM.
	Authority   []byte `json:"authority"`
	Endorsement []byte `json:"endorsement"`
	TokenKey    []byte `json:"tokenKey"`
}

// inherit adds the record by which the backup's credentials work in the cluster of heir.
func (in *incoming) inherit(header backup.Header, heir *pki.Authority) error {
	old, err := pki.ParseAuthority(pki.Pair{Cert: header.AuthorityCert, Key: header.AuthorityKey})
	if err != nil {
		return err
	}
	ancestors, err := parseAncestors(in.lineage)
	if err != nil {
		return err
	}
	endorsement, err := old.Endorse(heir)
	tokenKey, keyErr := auth.VerifyingKey(old.Key)
	if err = errors.Join(err, keyErr); err != nil {
		return err
	}
	ancestors = slices.DeleteFunc(slices.Insert(ancestors, 0, ancestor{old.Cert, endorsement, tokenKey}),
		func(a ancestor) bool { return bytes.Equal(a.Authority, heir.Cert) })
	body, err := json.Marshal(ancestors)
	in.Writes = append(in.Writes, store.Write{Key: lineageKey, Body: body})
	return err
}

func parseAncestors(body []byte) (ancestors []ancestor, err error) {
	if body != nil {
		err = json.Unmarshal(body, &ancestors)
	}
	for _, a := range ancestors {
		if endorsement, _ := pem.Decode(a.Endorsement); endorsement == nil || !x509.NewCertPool().AppendCertsFromPEM(a.Authority) {
			err = errors.New("a certificate is missing")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the record of earlier clusters: %w", err)
	}
	return ancestors, nil
}

// Lineage makes the tokens, client certificates and kubeconfigs of a cluster's ancestors work in it.
type Lineage struct {
	Store     *store.Store
	Authority *pki.Authority
	Tokens    *auth.Tokens

	loading  sync.Mutex
	trust    atomic.Pointer[trust]
	restored service.Signal
}

type trust struct {
	endorsements [][]byte
	authorities  *x509.CertPool
}

// Load reads the ancestors.
func (l *Lineage) Load(ctx context.Context) error {
	l.loading.Lock()
	defer l.loading.Unlock()
	record, _, err := l.Store.Get(ctx, lineageKey)
	if err != nil {
		return err
	}
	ancestors, err := parseAncestors(record.Body)
	if err != nil {
		return err
	}
	next := &trust{authorities: x509.NewCertPool()}
	next.authorities.AppendCertsFromPEM(l.Authority.Cert)
	var tokenKeys [][]byte
	for _, a := range ancestors {
		endorsement, _ := pem.Decode(a.Endorsement)
		next.endorsements, tokenKeys = append(next.endorsements, endorsement.Bytes), append(tokenKeys, a.TokenKey)
		next.authorities.AppendCertsFromPEM(a.Authority)
	}
	l.trust.Store(next)
	return l.Tokens.Inherit(tokenKeys)
}

// Run loads the ancestors again at each new epoch, which another gateway's restore may have begun.
func (l *Lineage) Run(ctx context.Context) {
	for {
		restored := l.restored.Next()
		var again <-chan time.Time
		if err := l.Load(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("could not read which earlier clusters to trust", "error", err)
			again = time.After(time.Second)
		}
		select {
		case <-restored:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

// Observe implements replica.Observer.
func (l *Lineage) Observe([]*replica.Event, replica.Tables) {}

// Reset implements replica.Observer.
func (l *Lineage) Reset() { l.restored.Raise() }

// Extend makes the API's TLS configuration follow the ancestors.
func (l *Lineage) Extend(config *tls.Config) *tls.Config {
	plain := config.Clone()
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		known := l.trust.Load()
		if known == nil || len(known.endorsements) == 0 {
			return nil, nil
		}
		own, err := plain.GetCertificate(hello)
		if err != nil {
			return nil, err
		}
		endorsed, extended := *own, plain.Clone()
		// OpenSSL follows the first issuer that it is shown, so the self-signed authority comes last.
		endorsed.Certificate = slices.Concat(own.Certificate[:1], known.endorsements, own.Certificate[1:])
		extended.GetCertificate, extended.Certificates = nil, []tls.Certificate{endorsed}
		extended.ClientCAs, extended.NextProtos = known.authorities, []string{"h2", "http/1.1"}
		return extended, nil
	}
	return config
}
