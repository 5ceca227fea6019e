package reach

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/proxy"
)

// maxPageBytes bounds an HTML page, which is held in memory while its links are rewritten.
const maxPageBytes = 16 << 20

// Visit is a request to the proxy subresource of a pod or a Service.
type Visit struct {
	// Scheme and Port are those of SCHEME:NAME:PORT, and may be empty.
	Scheme, Port string
	// Prefix is the request's path up to and including /proxy.
	Prefix string
}

// ProxyPod relays a request to a pod. If it returns an error, nothing has been written.
func (d *Dialer) ProxyPod(w http.ResponseWriter, r *http.Request, pod *corev1.Pod, visit Visit) error {
	port := cmp.Or(visit.Port, defaultPort(pod, visit.Scheme))
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("a pod's port must be a number up to 65535, not %q", port))
	}
	// A pod that has ended keeps its address in its status, though another may have it by now.
	address, err := netip.ParseAddr(pod.Status.PodIP)
	if err != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return apierrors.NewBadRequest(fmt.Sprintf("pod %s has no address: it is %s", pod.Name, pod.Status.Phase))
	}
	return d.proxy(w, r, Route{Endpoints: []Endpoint{{netip.AddrPortFrom(address, uint16(number)), pod.Spec.NodeName}}}, visit)
}

func defaultPort(pod *corev1.Pod, scheme string) string {
	for _, container := range pod.Spec.Containers {
		if len(container.Ports) > 0 {
			return strconv.Itoa(int(container.Ports[0].ContainerPort))
		}
	}
	if scheme == "https" {
		return "443"
	}
	return "80"
}

// ProxyService relays a request to one of a Service's pods. It does not follow an ExternalName,
// which would let whoever may make a Service reach whatever the gateway can.
func (d *Dialer) ProxyService(w http.ResponseWriter, r *http.Request, service *corev1.Service, visit Visit) error {
	route, err := d.endpointsOf(r.Context(), service, visit.Port)
	if missing, ok := errors.AsType[*NoRouteError](err); ok {
		return apierrors.NewServiceUnavailable(missing.Message)
	} else if err != nil {
		return err
	}
	return d.proxy(w, r, route, visit)
}

func (d *Dialer) proxy(w http.ResponseWriter, r *http.Request, route Route, visit Visit) error {
	target := &url.URL{
		Scheme: cmp.Or(visit.Scheme, "http"), Host: route.Endpoints[0].Address.String(), RawQuery: r.URL.RawQuery,
		Path: strings.TrimPrefix(r.URL.Path, visit.Prefix), RawPath: strings.TrimPrefix(r.URL.RawPath, visit.Prefix),
	}
	if target.Path == "" && (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.Header.Get("Upgrade") == "" {
		// A page's relative links need the slash.
		w.Header().Set("Location", (&url.URL{Path: visit.Prefix + "/", RawQuery: r.URL.RawQuery}).String())
		w.WriteHeader(http.StatusMovedPermanently)
		return nil
	}
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return d.follow(ctx, route) },
		// Nothing says who should have signed a pod's certificate, and no credential is sent to it.
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true},
		TLSHandshakeTimeout: 10 * time.Second, DisableKeepAlives: true,
	}
	return Relay(w, r, &proxy.Transport{PathPrepend: visit.Prefix, RoundTripper: boundedPages{transport}}, target, nil)
}

// boundedPages keeps a pod from filling the gateway's memory with an endless or a compressed page.
type boundedPages struct{ *http.Transport }

func (b boundedPages) RoundTrip(r *http.Request) (*http.Response, error) {
	// The transport then asks for gzip, and undoes it before the bytes are counted.
	r.Header.Del("Accept-Encoding")
	response, err := b.Transport.RoundTrip(r)
	if err != nil || response.StatusCode == http.StatusSwitchingProtocols || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return response, err
	}
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" && r.Method != http.MethodHead {
		_ = response.Body.Close()
		return nil, fmt.Errorf("it sent a page in the encoding %q, which was not asked for", encoding)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxPageBytes)
	return response, nil
}
