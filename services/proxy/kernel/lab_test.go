package kernel

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"

	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/proxy/rules"
)

// The lab's addresses. They exist only inside namespaces that the test has made.
const (
	engineAddress  = "172.30.0.1"
	controlAddress = "172.30.0.5"
	// outsideAddress stands for the Internet. It is behind the nodes' default route.
	outsideAddress = "192.0.2.1"
	// patience ends an exchange that is neither answered nor refused.
	patience = 10 * time.Second
)

// lab is a cluster's network: two nodes and the control plane on the engine's bridge.
type lab struct {
	engine, control *host
	nodes           [2]*labNode
}

type labNode struct {
	*host
	kernel *Kernel
	pods   netip.Prefix
	// applied is nil after a start.
	applied *rules.Ruleset
}

// host is a network namespace.
type host struct {
	t         *testing.T
	name      string
	address   string
	namespace netns.NsHandle
	links     *netlink.Handle
	// served counts the connections and datagrams that have arrived.
	served atomic.Int64
}

func newLab(t *testing.T, egress bool) *lab {
	l := &lab{engine: newHost(t, "engine", engineAddress)}
	must(t, l.engine.links.LinkAdd(&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "bridge", Flags: net.FlagUp}}))
	l.engine.assign("bridge", engineAddress+"/24")
	l.engine.assign("lo", outsideAddress+"/32")
	attach := func(name, address string) *host {
		h := newHost(t, name, address)
		l.engine.wire(h)
		must(t, l.engine.links.LinkSetMaster(l.engine.link(name), l.engine.link("bridge")))
		h.assign("eth0", address+"/24")
		h.route("eth0", "0.0.0.0/0", engineAddress)
		return h
	}
	l.control = attach("control", controlAddress)
	for i := range l.nodes {
		n := &labNode{host: attach(fmt.Sprint("node-", i+1), fmt.Sprint("172.30.0.", 11+i)), pods: netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", i+1))}
		n.sysctl("ip_forward", "1")
		n.sysctl("conf/all/rp_filter", "1")
		n.sysctl("conf/default/rp_filter", "1")
		n.sysctl("icmp_ratemask", "0") // Or only the first few datagrams would hear of their refusal.
		n.start(egress)
		l.nodes[i] = n
	}
	l.apply(nil)
	return l
}

// start is a start of the node's proxy.
func (n *labNode) start(egress bool) {
	k, err := Open(n.namespace, egress, hosts.Server{})
	must(n.t, err)
	n.t.Cleanup(k.Close)
	n.kernel, n.applied = k, nil
}

// services has the backends of frontends such as "tcp 10.96.0.2:80". A NodePort has no address.
type services map[string][]string

// apply gives both nodes the Services, and whatever the edits add for a node.
func (l *lab) apply(all services, edits ...func(*labNode, *rules.Ruleset)) {
	for i, n := range l.nodes {
		peer := l.nodes[1-i]
		ruleset := rules.Ruleset{Backends: map[rules.Frontend][]netip.AddrPort{}, Peers: map[netip.Prefix]netip.Addr{peer.pods: netip.MustParseAddr(peer.address)}}
		for text, backends := range all {
			protocol, address, _ := strings.Cut(strings.Replace(text, " :", " "+n.address+":", 1), " ")
			frontend := rules.Frontend{AddrPort: netip.MustParseAddrPort(address), Protocol: map[string]rules.Protocol{"tcp": rules.TCP, "udp": rules.UDP}[protocol]}
			for _, backend := range backends {
				ruleset.Backends[frontend] = append(ruleset.Backends[frontend], netip.MustParseAddrPort(backend))
			}
		}
		for _, edit := range edits {
			edit(n, &ruleset)
		}
		must(n.t, n.kernel.Apply(rules.Change{Before: n.applied, After: ruleset}))
		n.applied = &ruleset
	}
}

// pod wires a pod as the node's agent does, and has it answer on port 8080.
func (n *labNode) pod(name, address string) *host {
	pod, gateway := newHost(n.t, name, address), n.pods.Addr().Next().String()
	n.wire(pod)
	n.assign(name, gateway+"/32")
	must(n.t, n.links.RouteAdd(&netlink.Route{
		LinkIndex: n.link(name).Attrs().Index, Dst: ipNet(netip.MustParsePrefix(address + "/32")), Src: net.ParseIP(n.address), Scope: netlink.SCOPE_LINK,
	}))
	pod.assign("eth0", address+"/32")
	pod.route("eth0", gateway+"/32", "")
	pod.route("eth0", "0.0.0.0/0", gateway)
	pod.serve(":8080")
	return pod
}

func newHost(t *testing.T, name, address string) *host {
	h := &host{t: t, name: name, address: address}
	err := onOwnThread(func() (err error) { h.namespace, err = netns.New(); return err })
	if errors.Is(err, os.ErrPermission) {
		t.Skip("this test makes network namespaces, and needs the capabilities SYS_ADMIN and NET_ADMIN")
	}
	must(t, err)
	h.links, err = netlink.NewHandleAt(h.namespace, syscall.NETLINK_ROUTE)
	must(t, err)
	t.Cleanup(func() { h.links.Close(); _ = h.namespace.Close() })
	must(t, h.links.LinkSetUp(h.link("lo")))
	return h
}

// onOwnThread never unlocks the thread, so it ends with do and no other goroutine gets its namespace.
func onOwnThread(do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- do()
	}()
	return <-done
}

func (h *host) inside(do func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(h.namespace); err != nil {
			return err
		}
		return do()
	})
}

func (h *host) sysctl(name, value string) {
	must(h.t, h.inside(func() error { return os.WriteFile("/proc/sys/net/ipv4/"+name, []byte(value), 0) }))
}

func (h *host) link(name string) netlink.Link {
	link, err := h.links.LinkByName(name)
	must(h.t, err)
	return link
}

// wire joins other's eth0 to a link that has other's name.
func (h *host) wire(other *host) {
	pair := netlink.NewVeth(netlink.NewLinkAttrs())
	pair.Name, pair.PeerName, pair.PeerNamespace = other.name, "eth0", netlink.NsFd(other.namespace)
	must(h.t, h.links.LinkAdd(pair))
	must(h.t, h.links.LinkSetUp(h.link(other.name)))
	must(h.t, other.links.LinkSetUp(other.link("eth0")))
}

func (h *host) assign(link, address string) {
	must(h.t, h.links.AddrAdd(h.link(link), &netlink.Addr{IPNet: ipNet(netip.MustParsePrefix(address))}))
}

func (h *host) route(link, to, via string) {
	route := &netlink.Route{LinkIndex: h.link(link).Attrs().Index, Dst: ipNet(netip.MustParsePrefix(to)), Gw: net.ParseIP(via)}
	if via == "" {
		route.Scope = netlink.SCOPE_LINK
	}
	must(h.t, h.links.RouteAdd(route))
}

// serve answers each message, over TCP and UDP, with the host's name and the sender's address.
func (h *host) serve(address string) {
	var tcp net.Listener
	var udp net.PacketConn
	must(h.t, h.inside(func() (err error) {
		if tcp, err = net.Listen("tcp4", address); err == nil {
			udp, err = net.ListenPacket("udp4", address)
		}
		return err
	}))
	h.t.Cleanup(func() { _, _ = tcp.Close(), udp.Close() })
	answer := func(from net.Addr) []byte {
		return fmt.Appendf(nil, "%s %s", h.name, netip.MustParseAddrPort(from.String()).Addr())
	}
	go func() {
		for conn, err := tcp.Accept(); err == nil; conn, err = tcp.Accept() {
			h.served.Add(1)
			go func() {
				defer conn.Close()
				for _, err := conn.Read([]byte{0}); err == nil; _, err = conn.Read([]byte{0}) {
					_, _ = conn.Write(answer(conn.RemoteAddr()))
				}
			}()
		}
	}()
	go func() {
		for _, from, err := udp.ReadFrom([]byte{0}); err == nil; _, from, err = udp.ReadFrom([]byte{0}) {
			h.served.Add(1)
			_, _ = udp.WriteTo(answer(from), from)
		}
	}()
}

// dial takes a target such as "tcp 10.96.0.2:80".
func (h *host) dial(target string) (conn net.Conn, err error) {
	protocol, address, _ := strings.Cut(target, " ")
	err = h.inside(func() error { conn, err = net.DialTimeout(protocol+"4", address, patience); return err })
	return conn, err
}

// ask returns who answers a new connection and whom it sees as the client, or "refused".
func (h *host) ask(target string) (server, client string) {
	conn, err := h.dial(target)
	if err != nil {
		return describe(err), ""
	}
	defer conn.Close()
	return exchange(conn)
}

func exchange(conn net.Conn) (server, client string) {
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := io.WriteString(conn, "?"); err != nil {
		return describe(err), ""
	}
	answer := make([]byte, 100)
	n, err := conn.Read(answer)
	if err != nil {
		return describe(err), ""
	}
	server, client, _ = strings.Cut(string(answer[:n]), " ")
	return server, client
}

func describe(err error) string {
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPERM) {
		return "refused"
	}
	return err.Error()
}

func (h *host) expect(target, want string) {
	h.t.Helper()
	if got, _ := h.ask(target); got != want {
		h.t.Errorf("%s asked %s: got %q, want %q", h.name, target, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
