package aggregation

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/discovery"
	"wherry.dev/wherry/services/gateway/reach"
)

// Server is the extension server behind one APIService, for as long as that keeps its spec.
type Server struct {
	host      string
	transport *http.Transport
	// registered changes only in its metadata and status.
	registered atomic.Pointer[apiService]
	described  atomic.Pointer[discovery.Extension]
	watched    atomic.Bool
	retired    chan struct{}
}

func (a *Aggregator) newServer(registered *apiService) *Server {
	spec, at := registered.Spec, registered.Spec.Service
	config := &tls.Config{
		MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{a.Identity.certificate}, InsecureSkipVerify: spec.InsecureSkipTLSVerify,
	}
	if len(spec.CABundle) > 0 {
		// A bundle that holds no certificate trusts nobody.
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(spec.CABundle)
	}
	s := &Server{
		host: net.JoinHostPort(at.Name+"."+at.Namespace+".svc", strconv.Itoa(int(*at.Port))), retired: make(chan struct{}),
		// It speaks HTTP/1.1, which an upgrade needs.
		transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return a.Dialer.Dial(ctx, at.Namespace, at.Name, *at.Port)
			},
			TLSClientConfig: config, TLSHandshakeTimeout: 10 * time.Second,
			DisableCompression: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: 90 * time.Second,
		},
	}
	s.described.Store(&discovery.Extension{
		GroupVersion: versionOf(registered), Stale: true,
		Priority: discovery.Priority{Group: spec.GroupPriorityMinimum, Version: spec.VersionPriority},
	})
	return s
}

// serves reports whether a server, which may be nil, is still right for an APIService.
func (s *Server) serves(registered *apiService) bool {
	return s != nil && s.registered.Load().UID == registered.UID && equality.Semantic.DeepEqual(s.registered.Load().Spec, registered.Spec)
}

// DescribedAt reports whether a path is that of the server's discovery or OpenAPI document.
func (s *Server) DescribedAt(path string) bool {
	return strings.TrimSuffix(strings.TrimPrefix(path, openAPIPath), "/") == "/apis/"+s.described.Load().String()
}

// Serve relays an authorized request. If it returns an error, nothing has been written.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, user auth.User) error {
	if registered := s.registered.Load(); !helper.IsAPIServiceConditionTrue(registered, registrationv1.Available) {
		why := "it has not been checked yet"
		if condition := helper.GetAPIServiceConditionByType(registered, registrationv1.Available); condition != nil {
			why = condition.Message
		}
		return apierrors.NewServiceUnavailable(fmt.Sprintf("service unavailable: APIService %s: %s", registered.Name, why))
	}
	target := &url.URL{Scheme: "https", Host: s.host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	return reach.Relay(w, r, s.transport, target, headersOf(user))
}
