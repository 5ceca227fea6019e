package join

import (
	"bytes"
	"cmp"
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
	// Address is dialled in place of the URL's host and port, if it is set.
	Address string
}

// FromEnvironment returns the applicant that a service is. Its Token is empty if init has certified it.
func FromEnvironment(role Role) Applicant {
	return Applicant{
		Role: role, Gateway: service.Setting("WHERRY_GATEWAY_URL", "https://gateway:6443"),
		Token: service.Setting("WHERRY_JOIN_TOKEN", ""), Credentials: service.Credentials(),
	}
}

// Join fills the folder of credentials, unless it is filled or there is no token. It waits for a gateway that is away.
func (a Applicant) Join(ctx context.Context) error {
	if a.Token == "" || pki.Certified(a.Credentials) {
		return nil
	}
	// The key is kept before it is shown, so that an attempt whose answer was lost can be repeated.
	key, err := pki.KeepKey(a.Credentials)
	if err != nil {
		return err
	}
	for {
		switch authority, certificate, err := a.ask(ctx, key); {
		case err == nil:
			slog.Info("joined the cluster")
			return pki.Install(a.Credentials, authority, certificate)
		case errors.Is(err, errRefused) || !service.Pause(ctx, retryPause):
			return err
		default:
			slog.Warn("cannot join the cluster; trying again", "error", err)
		}
	}
}

// Recertify returns a new certificate for the key that joined, which the token buys even once both have expired.
func (a Applicant) Recertify(ctx context.Context) ([]byte, error) {
	key, err := pki.KeepKey(a.Credentials)
	if err != nil {
		return nil, err
	}
	_, certificate, err := a.ask(ctx, key)
	return certificate, err
}

func (a Applicant) ask(ctx context.Context, key []byte) (authority *x509.Certificate, certificate []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	body, err := json.Marshal(Request{a.Role, key})
	if err != nil {
		return nil, nil, err
	}
	var answer Answer
	authority, err = a.call(ctx, http.MethodPost, Path, body, &answer)
	return authority, answer.Certificate, err
}

// call decodes the gateway's JSON into answer, and returns the authority that vouches for the gateway.
func (a Applicant) call(ctx context.Context, method, path string, body []byte, answer any) (*x509.Certificate, error) {
	token, valid := Parse(a.Token)
	if !valid {
		return nil, fmt.Errorf("%w: WHERRY_JOIN_TOKEN is not a join token", errRefused)
	}
	request, err := http.NewRequestWithContext(ctx, method, a.Gateway+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errRefused, err)
	}
	request.Header.Set("Authorization", "Bearer "+a.Token)
	name := request.URL.Hostname()
	request.URL.Host = cmp.Or(a.Address, request.URL.Host)
	// The usual check needs the authority beforehand. This one runs in its place, before the token is sent.
	config := &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		_, err := token.authorityOf(state, name)
		return err
	}}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("asking %s: %w", request.URL, err)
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
		return nil, err
	}
	if err := decoder.Decode(answer); err != nil {
		return nil, fmt.Errorf("reading the gateway's answer: %w", err)
	}
	return token.authorityOf(*response.TLS, name)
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
