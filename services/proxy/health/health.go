// Package health answers at the healthCheckNodePort of each Service, so that a balancer outside the
// cluster can tell which nodes have an endpoint.
package health

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/proxy/endpoints"
)

const (
	retryPeriod = 5 * time.Second
	timeout     = 10 * time.Second
)

// checked files a Service under its port, and under "".
var checked = cache.NewIndex(cache.Services, func(service *corev1.Service) []string {
	if service.Spec.HealthCheckNodePort == 0 {
		return nil
	}
	return []string{"", strconv.Itoa(int(service.Spec.HealthCheckNodePort))}
})

// Server is the health checks of one node. Notice must hear of every change to Cache.
type Server struct {
	Cache   *cache.Cache
	Node    string
	Address netip.Addr

	changed service.Signal
}

// Notice has the ports looked at again if changes concern them.
func (s *Server) Notice(changes []cache.Change) {
	for _, change := range changes {
		if before, after, _ := cache.Services.Sides(change); portOf(before) != portOf(after) {
			s.changed.Raise()
		}
	}
}

func portOf(service *corev1.Service) int32 {
	if service == nil {
		return 0
	}
	return service.Spec.HealthCheckNodePort
}

// Run keeps the ports open until ctx ends.
func (s *Server) Run(ctx context.Context) {
	open := map[int32]*http.Server{}
	defer closeOthers(open, nil)
	for {
		changed, wanted := s.changed.Next(), sets.New[int32]()
		s.Cache.Read(func(state *cache.State) {
			for _, service := range checked.Lookup(state, "") {
				wanted.Insert(portOf(service))
			}
		})
		closeOthers(open, wanted)
		var again <-chan time.Time
		for port := range wanted.Difference(sets.KeySet(open)) {
			listener, err := net.Listen("tcp4", netip.AddrPortFrom(s.Address, uint16(port)).String())
			if err != nil {
				slog.Warn("cannot open a healthCheckNodePort; trying again", "error", err)
				again = time.After(retryPeriod)
				continue
			}
			server := &http.Server{Handler: s.handler(port), ReadTimeout: timeout, WriteTimeout: timeout}
			open[port] = server
			go func() { _ = server.Serve(listener) }()
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

func closeOthers(open map[int32]*http.Server, wanted sets.Set[int32]) {
	for port, server := range open {
		if !wanted.Has(port) {
			_ = server.Close()
			delete(open, port)
		}
	}
}

// answer has the fields of kube-proxy's.
type answer struct {
	Service struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"service"`
	LocalEndpoints int  `json:"localEndpoints"`
	ProxyHealthy   bool `json:"serviceProxyHealthy"`
}

func (s *Server) handler(port int32) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		a, local := answer{ProxyHealthy: true}, sets.New[netip.Addr]()
		s.Cache.Read(func(state *cache.State) {
			for _, service := range checked.Lookup(state, strconv.Itoa(int(port))) {
				a.Service.Namespace, a.Service.Name = service.Namespace, service.Name
				for _, endpoint := range endpoints.Ready(state, service) {
					if endpoint.Node == s.Node {
						local.Insert(endpoint.Address)
					}
				}
			}
		})
		a.LocalEndpoints = local.Len()
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Load-Balancing-Endpoint-Weight", strconv.Itoa(a.LocalEndpoints))
		if a.LocalEndpoints == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(a) // The client has gone.
	}
}
