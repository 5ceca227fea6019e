package reach

import (
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/auth"
)

const protocolHeader = "Sec-Websocket-Protocol"

// Relay passes a request on to target, and the answer back as it comes, upgrades included. Nothing
// that says who is calling goes with it but identity. An error is a 503, and nothing has been written.
func Relay(w http.ResponseWriter, r *http.Request, transport http.RoundTripper, target *url.URL, identity http.Header) (failure error) {
	w.Header().Del("Cache-Control")
	proxy := httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1,
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL, request.Out.Host = target, ""
			request.SetXForwarded()
			anonymize(request.Out.Header)
			maps.Copy(request.Out.Header, identity)
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if _, worded := errors.AsType[*apierrors.StatusError](err); worded {
				failure = err
			} else {
				failure = apierrors.NewServiceUnavailable("error trying to reach service: " + err.Error())
			}
		},
		// These are answers that broke off, mostly because their reader left.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	proxy.ServeHTTP(w, r)
	return failure
}

func anonymize(header http.Header) {
	for name := range header {
		if name == "Authorization" || strings.HasPrefix(name, "Impersonate-") || strings.HasPrefix(name, "X-Remote-") {
			delete(header, name)
		}
	}
	if offer := strings.Join(header.Values(protocolHeader), ","); strings.Contains(offer, auth.TokenProtocol) {
		kept := slices.DeleteFunc(strings.Split(offer, ","), func(name string) bool { return strings.Contains(name, auth.TokenProtocol) })
		header.Set(protocolHeader, strings.TrimSpace(strings.Join(kept, ",")))
	}
}
