package clusterdns

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func service(name, clusterIP string) *corev1.Service {
	return &corev1.Service{ObjectMeta: plantest.Meta(name), Spec: corev1.ServiceSpec{
		ClusterIP: clusterIP, Ports: []corev1.ServicePort{{Name: "http", Port: 80, Protocol: corev1.ProtocolTCP}},
	}}
}

func alias(name, target string) *corev1.Service {
	return &corev1.Service{ObjectMeta: plantest.Meta(name), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: target}}
}

func slice(service string, endpoints ...discoveryv1.Endpoint) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta: plantest.Meta(service, discoveryv1.LabelServiceName+"="+service), Endpoints: endpoints,
		Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
	}
}

func holding(objects ...cache.Object) *cache.Cache {
	var changes []*wherryv1.Change
	for _, object := range objects {
		ref := cache.RefOf(object)
		changes = append(changes, &wherryv1.Change{Resource: ref.Resource, Namespace: ref.Namespace, Name: ref.Name, Object: must(object.Marshal())})
	}
	c := &cache.Cache{}
	return must(c, c.Replace(&wherryv1.Subscription{Revision: 1}, changes))
}

// serve returns the server's address for each transport.
func serve(t *testing.T, s *Server) map[string]string {
	udp, tcp, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = s.Serve(t.Context(), udp, tcp) }()
	return map[string]string{"udp": udp.LocalAddr().String(), "tcp": tcp.Addr().String()}
}

// ask takes a question such as "A example.com". @ stands for the suffix of the namespace default.
func ask(addresses map[string]string, transport, question string) *dns.Msg {
	kind, name, _ := strings.Cut(strings.ReplaceAll(question, "@", ".default.svc.cluster.local"), " ")
	reply, _, err := (&dns.Client{Net: transport}).Exchange(new(dns.Msg).SetQuestion(name+".", dns.StringToType[kind]), addresses[transport])
	return must(reply, err)
}

func summary(reply *dns.Msg) string {
	var records []string
	for _, record := range reply.Answer {
		records = append(records, strings.ReplaceAll(strings.TrimPrefix(record.String(), record.Header().String()), ".default.svc.cluster.local.", "@"))
	}
	if slices.Sort(records); reply.Rcode != dns.RcodeSuccess {
		records = append(records, dns.RcodeToString[reply.Rcode])
	}
	return strings.Join(records, ", ")
}

func TestTheZone(t *testing.T) {
	addresses := serve(t, &Server{Cache: holding(
		service("web", "10.96.0.2"), slice("web", discoveryv1.Endpoint{Addresses: []string{"10.244.1.9"}}),
		service("db", "None"), service("empty", "None"),
		slice("db",
			discoveryv1.Endpoint{Addresses: []string{"10.244.1.2"}, Hostname: new("db-0")},
			discoveryv1.Endpoint{Addresses: []string{"10.244.2.2"}},
			discoveryv1.Endpoint{Addresses: []string{"10.244.2.3"}, Hostname: new("db-2"), Conditions: discoveryv1.EndpointConditions{Ready: new(false)}}),
		alias("inner", "web.default.svc.cluster.local"), alias("outer", "example.com"), alias("loop", "loop.default.svc.cluster.local."),
	)})
	for question, want := range map[string]string{
		"A web@":                                 "10.96.0.2",
		"A WeB.Default.svc.cluster.LOCAL":        "10.96.0.2",
		"AAAA web@":                              "",
		"A web.team.svc.cluster.local":           "NXDOMAIN",
		"A web.default@":                         "NXDOMAIN",
		"A example.web@":                         "NXDOMAIN",
		"A default.svc.cluster.local":            "",
		"SRV _http._tcp.web@":                    "0 100 80 web@",
		"SRV _http._udp.web@":                    "NXDOMAIN",
		"PTR 2.0.96.10.in-addr.arpa":             "web@",
		"PTR 3.0.96.10.in-addr.arpa":             "NXDOMAIN",
		"A db@":                                  "10.244.1.2, 10.244.2.2",
		"A db-0.db@":                             "10.244.1.2",
		"A 10-244-2-2.db@":                       "10.244.2.2",
		"A db-2.db@":                             "NXDOMAIN",
		"SRV _http._tcp.db@":                     "0 100 8080 10-244-2-2.db@, 0 100 8080 db-0.db@",
		"PTR 2.1.244.10.in-addr.arpa":            "db-0.db@",
		"A empty@":                               "NXDOMAIN",
		"A 10-244-7-7.default.pod.cluster.local": "10.244.7.7",
		"A 10-244-7.default.pod.cluster.local":   "NXDOMAIN",
		"A inner@":                               "10.96.0.2, web@",
		"CNAME inner@":                           "web@",
		"A outer@":                               "example.com.",
		"A loop@":                                "SERVFAIL",
		"TXT dns-version.cluster.local":          `"1.1.0"`,
		"A example.com":                          "NXDOMAIN",
		"A nats":                                 "NXDOMAIN",
	} {
		for transport := range addresses {
			if got := summary(ask(addresses, transport, question)); got != want {
				t.Errorf("%s over %s: got %q, want %q", question, transport, got, want)
			}
		}
	}
}

func TestNoNameIsDeniedBeforeTheFirstSnapshot(t *testing.T) {
	if got := summary(ask(serve(t, &Server{Cache: &cache.Cache{}}), "udp", "A web@")); got != "SERVFAIL" {
		t.Errorf("got %q", got)
	}
}

func TestALongAnswerSendsTheClientToTCP(t *testing.T) {
	many := slice("db")
	for i := range 200 {
		many.Endpoints = append(many.Endpoints, discoveryv1.Endpoint{Addresses: []string{fmt.Sprint("10.244.1.", i)}})
	}
	addresses := serve(t, &Server{Cache: holding(service("db", "None"), many)})
	if short, whole := ask(addresses, "udp", "A db@"), ask(addresses, "tcp", "A db@"); !short.Truncated || len(whole.Answer) != 200 {
		t.Errorf("over UDP it is truncated: %t; over TCP it has %d records", short.Truncated, len(whole.Answer))
	}
}

func TestOnlyOutsideNamesGoUpstream(t *testing.T) {
	asked := make(chan string, 10)
	socket := must(net.ListenPacket("udp4", "127.0.0.1:0"))
	defer socket.Close()
	upstream := &dns.Server{PacketConn: socket, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		asked <- query.Question[0].Name
		reply := new(dns.Msg).SetReply(query)
		reply.Answer = []dns.RR{must(dns.NewRR(query.Question[0].Name + " A 192.0.2.1"))}
		_ = w.WriteMsg(reply)
	})}
	go func() { _ = upstream.ActivateAndServe() }()

	addresses := serve(t, &Server{Cache: holding(alias("outer", "example.org")), Upstream: socket.LocalAddr().String()})
	var answers, names []string
	for _, question := range []string{"A example.com@", "A example.com", "A outer@", "PTR 9.9.244.10.in-addr.arpa"} {
		answers = append(answers, summary(ask(addresses, "udp", question)))
	}
	for len(asked) > 0 {
		names = append(names, <-asked)
	}
	plantest.Expect(t, "the answers", answers, "NXDOMAIN", "192.0.2.1", "192.0.2.1, example.org.", "NXDOMAIN")
	plantest.Expect(t, "what went upstream", names, "example.com.", "example.org.")
}
