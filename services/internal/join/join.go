package join

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/service"
)

const (
	attemptTimeout = 10 * time.Second
	retryPause     = time.Second
	answerBytes    = 1 << 20
)

// errRefused marks what another attempt would not mend.
var errRefused = errors.New("the node cannot join")

// Applicant is a service that may have to join.
type Applicant struct {
	Role Role
	// Gateway is the URL of the API, and Credentials the service's folder.
	Gateway, Token, Credentials string
}

// As joins if the environment has a token and the service has no certificate.
func As(ctx context.Context, role Role) error {
	token := service.Setting("WHERRY_JOIN_TOKEN", "")
	if token == "" {
		return nil
	}
	return Applicant{role, service.Setting("WHERRY_GATEWAY_URL", "https://gateway:6443"), token, service.Credentials()}.Join(ctx)
}

// Join fills the folder of credentials, unless it is filled. It waits for a gateway that is away.
func (a Applicant) Join(ctx context.Context) error {
	if pki.Certified(a.Credentials) {
		return nil
	}
	token, valid := Parse(a.Token)
	if !valid {
		return errors.New("WHERRY_JOIN_TOKEN is not a join token")
	}
	// The key is kept before it is shown, so that an attempt whose answer was lost can be repeated.
	key, err := pki.KeepKey(a.Credentials)
	if err != nil {
		return err
	}
	for {
		switch authority, certificate, err := a.ask(ctx, token, key); {
		case err == nil:
			slog.Info("joined the cluster", "node", token.Node)
			return pki.Install(a.Credentials, authority, certificate)
		case errors.Is(err, errRefused) || !service.Pause(ctx, retryPause):
			return err
		default:
			slog.Warn("cannot join the cluster; trying again", "error", err)
		}
	}
}

func (a Applicant) ask(ctx context.Context, token Token, key []byte) (authority *x509.Certificate, certificate []byte, err error) {
	body, err := json.Marshal(Request{a.Role, key})
	if err != nil {
		return nil, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.Gateway+Path, bytes.NewReader(body))
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errRefused, err)
	}
	request.Header.Set("Authorization", "Bearer "+a.Token)
	// The usual check needs the authority beforehand. This one runs in its place, before the token is sent.
	config := &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		_, err := token.authorityOf(state, request.URL.Hostname())
		return err
	}}
	client := http.Client{Timeout: attemptTimeout, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, answerBytes))
	if response.StatusCode != http.StatusOK {
		var status metav1.Status
		_ = decoder.Decode(&status) // The code says enough.
		err := fmt.Errorf("the gateway answered %s: %s", response.Status, status.Message)
		if response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusTooManyRequests {
			err = fmt.Errorf("%w: %w", errRefused, err)
		}
		return nil, nil, err
	}
	var answer Answer
	if err := decoder.Decode(&answer); err != nil {
		return nil, nil, fmt.Errorf("reading the gateway's answer: %w", err)
	}
	authority, err = token.authorityOf(*response.TLS, request.URL.Hostname())
	return authority, answer.Certificate, err
}

// authorityOf returns the token's authority, if a server has shown it and is vouched for by it.
func (t Token) authorityOf(state tls.ConnectionState, host string) (*x509.Certificate, error) {
	for _, shown := range state.PeerCertificates {
		if Digest(shown.Raw) != t.Pin {
			continue
		}
		roots := x509.NewCertPool()
		roots.AddCert(shown)
		if _, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); err != nil {
			return nil, fmt.Errorf("%w: %w", errRefused, err)
		}
		return shown, nil
	}
	return nil, fmt.Errorf("%w: %s is not the cluster that the token is from", errRefused, host)
}
