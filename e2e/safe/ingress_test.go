package safe

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/websocket"
	"k8s.io/client-go/util/cert"

	"wherry.dev/wherry/e2e/cluster"
)

func TestAnIngressRoutesByHostAndPath(t *testing.T) {
	u := newUser(t)
	app, secure := u.Host("app"), u.Host("secure")
	certificate, key, err := cert.GenerateSelfSignedCertKey(secure, nil, nil)
	u.Check(err)
	printed := u.Deploy(
		cluster.Site("one", cluster.On("node-1")).Manifest(), cluster.Service("one"), cluster.Site("two", cluster.On("node-2")).Manifest(),
		"{apiVersion: v1, kind: Service, metadata: {name: two}, spec: {selector: {app: two}, ports: [{name: web, port: 81, targetPort: 8080, appProtocol: kubernetes.io/h2c}]}}",
		fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: key}, type: kubernetes.io/tls, stringData: {tls.crt: %q, tls.key: %q}}", certificate, key),
		cluster.Ingress("front", "tls: [{secretName: key, hosts: ["+secure+"]}]",
			app+" Prefix / one", app+" Prefix /api two:web", app+" Exact /api/v1 one", app+" ImplementationSpecific /old two:web",
			"*."+app+" Prefix / two:web", secure+" Prefix / one"))
	url := u.URLOf(printed, app)
	u.Expect(u.Kubectl("get", "ingress", "front"), "front wherry")
	u.Expect(u.Kubectl("get", "ingress", "front", "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}"), ".")

	t.Run("paths and wildcards", func(t *testing.T) {
		u := u.In(t)
		for path, want := range map[string]string{"/": "one HTTP/1.1", "/apis": "one", "/api": "two HTTP/2.0", "/api/v1": "one", "/api/v1/x?a=b": "two", "/old/x": "two"} {
			u.Expect(u.Browse(url+path), "200 "+want, " "+path+" ", "X-Forwarded-Proto: http ", "X-Forwarded-Host: "+strings.TrimPrefix(url, "http://"))
		}
		u.Expect(u.Browse(strings.Replace(url, "//", "//any.", 1)), "200 two")
	})
	t.Run("TLS and HTTP/2", func(t *testing.T) {
		u, roots := u.In(t), x509.NewCertPool()
		roots.AppendCertsFromPEM(certificate)
		request, err := http.NewRequest(http.MethodGet, u.URLOf(printed, secure), nil)
		u.Check(err)
		request.Header.Set("X-Forwarded-For", "192.0.2.1")
		response, err := u.Browser(&tls.Config{RootCAs: roots}).Do(request)
		u.Check(err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		u.Check(err)
		if u.Expect(response.Proto+" "+string(page), "HTTP/2.0 one", "X-Forwarded-Proto: https", "X-Forwarded-For: "); strings.Contains(string(page), "192.0.2.1") {
			t.Errorf("the client's own word for its address was passed on:\n%s", page)
		}
	})
	t.Run("a stream", func(t *testing.T) {
		u := u.In(t)
		response, err := u.Browser(nil).Get(url + "/stream")
		u.Check(err)
		defer response.Body.Close()
		line, err := bufio.NewReader(response.Body).ReadString('\n')
		u.Check(err)
		u.Expect(line, "begun")
	})
	t.Run("a WebSocket", func(t *testing.T) {
		u := u.In(t)
		config, err := websocket.NewConfig(strings.Replace(url, "http", "ws", 1)+"/socket", url)
		u.Check(err)
		conn, err := u.DialHost(t.Context(), "tcp", config.Location.Host)
		u.Check(err)
		defer conn.Close()
		socket, err := websocket.NewClient(config, conn)
		u.Check(err)
		for _, sent := range []string{"there", "and back"} {
			var got string
			u.Check(websocket.Message.Send(socket, sent))
			u.Check(websocket.Message.Receive(socket, &got))
			u.Expect(got, sent)
		}
	})
}
