package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
	"wherry.dev/wherry/services/proxy/health"
	"wherry.dev/wherry/services/proxy/ingress"
	"wherry.dev/wherry/services/proxy/kernel"
	"wherry.dev/wherry/services/proxy/rules"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newKernel takes charge of a new network namespace that has a default route.
func newKernel(t testing.TB) *kernel.Kernel {
	var namespace netns.NsHandle
	made := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine.
		var err error
		namespace, err = netns.New()
		made <- err
	}()
	err := <-made
	if errors.Is(err, os.ErrPermission) {
		t.Skip("this test makes a network namespace, and needs the capabilities SYS_ADMIN and NET_ADMIN")
	}
	check(t, err)
	t.Cleanup(func() { _ = namespace.Close() })
	links, err := netlink.NewHandleAt(namespace)
	check(t, err)
	defer links.Close()
	uplink := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "eth0", Flags: net.FlagUp}}
	check(t, links.LinkAdd(uplink))
	check(t, links.AddrAdd(uplink, &netlink.Addr{IPNet: &net.IPNet{IP: net.IPv4(172, 30, 0, 11), Mask: net.CIDRMask(24, 32)}}))
	check(t, links.RouteAdd(&netlink.Route{LinkIndex: uplink.Index, Gw: net.IPv4(172, 30, 0, 1)}))
	k, err := kernel.Open(namespace, false, hosts.Server{})
	check(t, err)
	t.Cleanup(k.Close)
	return k
}

// tally counts the backends that pass through to the kernel.
type tally struct {
	dataplane
	backends int
}

func (c *tally) Apply(change rules.Change) error {
	for _, backends := range change.After.Backends {
		c.backends += len(backends)
	}
	return c.dataplane.Apply(change)
}

// proxyWith returns a proxy that has so many Services with a pod each, and a step that adds a second
// pod and endpoint to one of them or takes it away again, from the feed's bytes to the kernel.
func proxyWith(t testing.TB, services int) (step func(), sent *tally) {
	level := slog.SetLogLoggerLevel(slog.LevelWarn)
	t.Cleanup(func() { slog.SetLogLoggerLevel(level) })
	k, revision, reported := newKernel(t), int64(1), int64(0)
	sent = &tally{dataplane: k}
	f := newFollower(rules.Node{Name: "node-1", Address: k.Address()}, sent, func(r int64) { reported = r })
	f.listeners = append(f.listeners, (&ingress.Directory{}).Notice, (&health.Server{}).Notice)
	encode := func(object cache.Object) *wherryv1.Change {
		body, err := object.Marshal()
		check(t, err)
		return &wherryv1.Change{Resource: cache.RefOf(object).Resource, Namespace: object.GetNamespace(), Name: object.GetName(), Object: body}
	}
	pod := func(name string, address netip.Addr) *wherryv1.Change {
		return encode(&corev1.Pod{ObjectMeta: plantest.Meta(name), Spec: corev1.PodSpec{NodeName: "node-1"}, Status: corev1.PodStatus{PodIP: address.String()}})
	}
	slice := func(name string, addresses ...netip.Addr) *wherryv1.Change {
		s := &discoveryv1.EndpointSlice{ObjectMeta: plantest.Meta(name, discoveryv1.LabelServiceName+"="+name), Ports: []discoveryv1.EndpointPort{{Port: new(int32(8080))}}}
		for _, address := range addresses {
			s.Endpoints = append(s.Endpoints, discoveryv1.Endpoint{Addresses: []string{address.String()}})
		}
		return encode(s)
	}
	extra := netip.MustParseAddr("10.244.1.2")
	objects := []*wherryv1.Change{encode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}, Spec: corev1.NodeSpec{PodCIDR: "10.244.1.0/24"}})}
	clusterIP, podIP := netip.MustParseAddr("10.96.1.0"), extra
	for i := range services {
		name := fmt.Sprint("s", i)
		clusterIP, podIP = clusterIP.Next(), podIP.Next()
		objects = append(objects, pod(name, podIP), slice(name, podIP), encode(&corev1.Service{
			ObjectMeta: plantest.Meta(name), Spec: corev1.ServiceSpec{ClusterIP: clusterIP.String(), Ports: []corev1.ServicePort{{Port: 80, Protocol: corev1.ProtocolTCP}}},
		}))
	}
	check(t, f.cache.Replace(&wherryv1.Subscription{Revision: revision}, objects))
	if f.catchUp(); sent.backends != services {
		t.Fatalf("the kernel was given %d backends, want %d", sent.backends, services)
	}
	intervals := [][]*wherryv1.Change{
		{pod("extra", extra), slice("s0", extra, extra.Next())},
		{{Resource: cache.Pods.Resource, Namespace: metav1.NamespaceDefault, Name: "extra"}, slice("s0", extra.Next())},
	}
	return func() {
		revision++
		check(t, f.cache.Apply(revision, intervals[revision%2]))
		if f.catchUp(); reported != revision {
			t.Fatalf("revision %d has not taken effect", revision)
		}
	}, sent
}

// Whatever goes over all Services, pods or frontends allocates for them, so bytes are a count of work.
func TestAnEndpointCostsTheSameAmongFiveServicesAndFiveThousand(t *testing.T) {
	cost := func(services int) (backends int, bytes uint64) {
		step, sent := proxyWith(t, services)
		step()
		step()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		sent.backends = 0
		for range 10 {
			step()
		}
		runtime.ReadMemStats(&after)
		return sent.backends, after.TotalAlloc - before.TotalAlloc
	}
	few, fewBytes := cost(5)
	many, manyBytes := cost(5000)
	if few != 15 || many != few || manyBytes > fewBytes*5/4 {
		t.Errorf("ten changes send %d backends and allocate %d bytes among 5 Services, and %d and %d among 5,000", few, fewBytes, many, manyBytes)
	}
}

func BenchmarkAnEndpointsChange(b *testing.B) {
	for _, services := range []int{5, 5000} {
		b.Run(fmt.Sprint(services, " Services"), func(b *testing.B) {
			step, _ := proxyWith(b, services)
			b.ReportAllocs()
			before := processorTime(b)
			for b.Loop() {
				step()
			}
			// Most of the time on the clock is a wait for the kernel's readers, which uses no processor.
			b.ReportMetric(float64(processorTime(b)-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

func processorTime(t testing.TB) (nanoseconds int64) {
	var usage syscall.Rusage
	check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
