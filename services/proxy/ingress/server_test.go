package ingress

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
)

// site is a server whose pod at 10.244.1.2 is a handler. The one at .3 refuses connections, and the one at .4 ignores them.
type site struct {
	t                        *testing.T
	cache                    cache.Cache
	plain, secure, announced string
	stop                     func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSite(t *testing.T, handler http.HandlerFunc) *site {
	pod := httptest.NewUnstartedServer(handler)
	pod.Config.Protocols = new(http.Protocols)
	pod.Config.Protocols.SetHTTP1(true)
	pod.Config.Protocols.SetUnencryptedHTTP2(true)
	pod.Start()
	t.Cleanup(pod.Close)
	s := &site{t: t}
	directory := &Directory{Cache: &s.cache}
	s.cache.OnChange = func(_ *cache.State, changes []cache.Change) { directory.Notice(changes) }
	server := NewServer(directory, func(_ context.Context, _, address string) (net.Conn, error) {
		switch address {
		case "10.244.1.3:8080":
			return nil, net.ErrClosed
		case "10.244.1.4:8080":
			return nil, os.ErrDeadlineExceeded
		}
		return net.Dial("tcp", pod.Listener.Addr().String())
	})
	doors := []Door{{}, {TLS: true}, {Announced: true}}
	for i, address := range []*string{&s.plain, &s.secure, &s.announced} {
		doors[i].TCPListener = must(net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		*address = doors[i].Addr().String()
	}
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(ctx, doors...) })
	s.stop = func() { cancel(); serving.Wait() }

	s.put(&corev1.Node{}, "metadata: {name: one}, spec: {podCIDR: 10.244.1.0/24}")
	s.put(&networkingv1.IngressClass{}, "metadata: {name: wherry}, spec: {controller: wherry.dev/ingress}")
	for i, namespace := range []string{"shop", "shop", "shop", "bank"} {
		s.put(&corev1.Pod{}, "metadata: {namespace: %s, name: p%d}, spec: {nodeName: one}, status: {podIP: 10.244.1.%[2]d}", namespace, i+2)
	}
	s.put(&networkingv1.Ingress{}, `metadata: {namespace: shop, name: front}, spec: {ingressClassName: wherry, tls: [{secretName: key}],
  rules: [{host: shop.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}]}}]}`)
	s.service("")
	s.endpoints("10.244.1.2")
	return s
}

func (s *site) put(object cache.Object, format string, args ...any) {
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{"+format+"}", args...), object); err != nil {
		s.t.Fatal(err)
	}
	ref := cache.RefOf(object)
	if err := s.cache.Apply(1, []*wherryv1.Change{{Resource: ref.Resource, Namespace: ref.Namespace, Name: ref.Name, Object: must(object.Marshal())}}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) service(more string) {
	s.put(&corev1.Service{}, "metadata: {namespace: shop, name: web}, spec: {ports: [{name: http, port: 80, protocol: TCP, %s}]}", more)
}

func (s *site) endpoints(addresses ...string) {
	s.put(&discoveryv1.EndpointSlice{}, "metadata: {namespace: shop, name: web, labels: {kubernetes.io/service-name: web}}, ports: [{name: http, port: 8080}], endpoints: [{addresses: [%s]}]",
		strings.Join(addresses, "]}, {addresses: ["))
}

// send writes text on a new connection, and returns that with its reader.
func (s *site) send(address, text string) (net.Conn, *bufio.Reader) {
	conn := must(net.Dial("tcp", address))
	s.t.Cleanup(func() { _ = conn.Close() })
	must(io.WriteString(conn, text))
	return conn, bufio.NewReader(conn)
}

func (s *site) expect(reader *bufio.Reader, code int, phrase string) *http.Response {
	s.t.Helper()
	response := must(http.ReadResponse(reader, nil))
	if body := string(must(io.ReadAll(response.Body))); response.StatusCode != code || !strings.Contains(body, phrase) {
		s.t.Errorf("got %d %q, want %d and %q", response.StatusCode, body, code, phrase)
	}
	return response
}

func (s *site) ask(request string, code int, phrase string) {
	s.t.Helper()
	_, reader := s.send(s.plain, request)
	s.expect(reader, code, phrase)
}

const get = "GET / HTTP/1.1\r\nHost: shop.test\r\n\r\n"

func echo(w http.ResponseWriter, r *http.Request) {
	r.Header.Del("Content-Length")
	fmt.Fprintf(w, "%s %s %s %v %s", r.Proto, r.Host, r.RequestURI, r.Header, must(io.ReadAll(r.Body)))
}

func TestARequestArrivesAsItWasSentButForItsOrigin(t *testing.T) {
	s := newSite(t, echo)
	const request = "GET /a%2Fb//c?x=1;y=%zz HTTP/1.1\r\nHost: shop.test:8880\r\nX-Forwarded-For: 1.1.1.1\r\nX_Forwarded_For: 1.1.1.1\r\n" +
		"X-Forwarded-Ssl: on\r\nX-Real-IP: 1.1.1.1\r\nForwarded: for=1.1.1.1\r\n\r\n"
	const seen = "HTTP/1.1 shop.test:8880 /a%2Fb//c?x=1;y=%zz map[X-Forwarded-For:[CLIENT] X-Forwarded-Host:[shop.test:8880] X-Forwarded-Port:[8880] X-Forwarded-Proto:[http] X-Real-Ip:[CLIENT]]"
	const line = "PROXY TCP4 192.0.2.9 192.0.2.1 4000 80\r\n"
	s.ask(request, 200, strings.ReplaceAll(seen, "CLIENT", "127.0.0.1"))
	s.ask(line+request, 400, "")
	_, reader := s.send(s.announced, line+request)
	s.expect(reader, 200, strings.ReplaceAll(seen, "CLIENT", "192.0.2.9"))
	_, reader = s.send(s.announced, request)
	if answer, _ := io.ReadAll(reader); len(answer) > 0 {
		t.Errorf("a connection that was not announced got %q", answer)
	}
	s.service("appProtocol: kubernetes.io/h2c")
	s.ask(get, 200, "HTTP/2.0 shop.test")
}

func TestARefusalSaysWhy(t *testing.T) {
	s := newSite(t, echo)
	s.ask("GET /x HTTP/1.1\r\nHost: other.test\r\n\r\n", 404, `No Ingress has a rule for the host "other.test" and the path "/x".`)
	for _, request := range []string{"GET /a/../b", "GET /a/%2e%2e/b", "CONNECT shop.test:80"} {
		s.ask(request+" HTTP/1.1\r\nHost: shop.test\r\n\r\n", 400, "absolute path")
	}
	s.ask("GET / HTTP/1.1\r\nHost: shop.test\r\nX: "+strings.Repeat("x", maxHeaderBytes+8192)+"\r\n\r\n", 431, "")
	s.endpoints()
	s.ask(get, 503, `Ingress shop/front cannot serve this: the Service "web" has no ready endpoint.`)
	s.endpoints("10.244.1.3")
	s.ask(get, 502, "see that they listen on port 8080")
	s.endpoints("10.244.1.4")
	s.ask(get, 504, "NetworkPolicies")
	s.endpoints("10.244.1.5", "10.244.1.1", "10.96.0.1", "172.30.0.5", "192.0.2.1")
	s.ask(get, 503, "is a pod of its namespace")
	s.put(&corev1.Service{}, "metadata: {namespace: shop, name: web}, spec: {type: ExternalName, externalName: nats}")
	s.ask(get, 503, "is an ExternalName")
	s.put(&corev1.Service{}, "metadata: {namespace: shop, name: web}")
	s.ask(get, 503, "has no TCP port http")
}

func TestAPodThatTakesNoConnectionIsPassedOver(t *testing.T) {
	s := newSite(t, echo)
	s.endpoints("10.244.1.2", "10.244.1.3", "10.244.1.4")
	for range 20 {
		s.ask("POST / HTTP/1.1\r\nHost: shop.test\r\nContent-Length: 5\r\n\r\nwhole", 200, "] whole")
	}
}

func TestTLSFollowsTheSecret(t *testing.T) {
	s := newSite(t, echo)
	expect := func(host, subject string) {
		t.Helper()
		transport := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{ServerName: host, InsecureSkipVerify: true}}
		defer transport.CloseIdleConnections()
		request := must(http.NewRequest(http.MethodGet, "https://"+s.secure, nil))
		request.Host = "shop.test"
		response := must(transport.RoundTrip(request))
		defer response.Body.Close()
		name, body := response.TLS.PeerCertificates[0].Subject.CommonName, string(must(io.ReadAll(response.Body)))
		if !strings.HasPrefix(name, subject) || response.ProtoMajor != 2 || !strings.Contains(body, "Port:[443] X-Forwarded-Proto:[https]") {
			t.Errorf("%s answered %q in %s as %q, want %q", host, body, response.Proto, name, subject)
		}
	}
	store := func(certificate, key []byte, _ error) {
		s.put(&corev1.Secret{Data: map[string][]byte{"tls.crt": certificate, "tls.key": key}}, "metadata: {namespace: shop, name: key}")
	}
	expect("shop.test", "Wherry")
	for _, name := range []string{"first", "renewed"} {
		store(cert.GenerateSelfSignedCertKey(name, nil, nil))
		expect("shop.test", name)
	}
	expect("other.test", "Wherry")
	store([]byte("garbled"), nil, nil)
	expect("shop.test", "Wherry")
}

func TestAStreamFlowsBothWaysBeforeItEnds(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
			fmt.Fprintln(w, "got", lines.Text())
		}
	})
	conn, reader := s.send(s.plain, "POST / HTTP/1.1\r\nHost: shop.test\r\nTransfer-Encoding: chunked\r\n\r\n2\r\na\n\r\n")
	body := bufio.NewReader(must(http.ReadResponse(reader, nil)).Body)
	first := must(body.ReadString('\n'))
	must(io.WriteString(conn, "2\r\nb\n\r\n0\r\n\r\n"))
	if got := first + string(must(io.ReadAll(body))); got != "got a\ngot b\n" {
		t.Errorf("got %q", got)
	}
}

func TestAServerThatStopsAnswersWhoeverHasAConnection(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			<-release
		}
		fmt.Fprint(w, "done")
	})
	_, slow := s.send(s.plain, strings.Replace(get, "/", "/slow", 1))
	<-arrived
	silent, late := s.send(s.plain, "")
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(s.stop)
	// A connection that is made at any moment is either refused or answered.
	for conn, err := net.Dial("tcp", s.plain); err == nil; conn, err = net.Dial("tcp", s.plain) {
		must(io.WriteString(conn, get))
		s.expect(bufio.NewReader(conn), 200, "done")
		_ = conn.Close()
	}
	must(io.WriteString(silent, get))
	if !s.expect(late, 200, "done").Close {
		t.Error("the client was not told to close its connection")
	}
	close(release)
	s.expect(slow, 200, "done")
}
