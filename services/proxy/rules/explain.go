package rules

import (
	"cmp"
	"maps"
	"net/netip"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/network"
)

// Owner returns NAMESPACE/NAME of the Service that has a frontend as of the last Next, if one has.
func (c *Compiler) Owner(frontend Frontend) string {
	owner := c.winner(frontend).owner
	return path.Join(owner.Namespace, owner.Name)
}

// purpose says as what a frontend is asked for, if it is.
func (c *Compiler) purpose(frontend Frontend) string {
	switch rank := c.winner(frontend).rank; {
	case len(c.claims[frontend]) == 0:
		return ""
	case rank == hostPort:
		return "HostPort"
	case rank == externalIP:
		return "ExternalIP"
	case network.Services.Contains(frontend.Addr()):
		return "ClusterIP"
	}
	return "NodePort"
}

// Explain puts names to the rules that a kernel holds, and lists a ClusterIP that has none as well.
func Explain(state *cache.State, node Node, held Ruleset) (explained []*wherryv1.ServiceRule) {
	pods, c := map[netip.Addr]string{}, &Compiler{Node: node}
	for _, r := range residentsOf(state) {
		pods[r.address] = r.Namespace + "/" + r.Name
	}
	c.Next(state)
	for frontend := range sets.KeySet(held.Backends).Insert(slices.Collect(maps.Keys(c.claims))...) {
		rule := &wherryv1.ServiceRule{
			Frontend: frontend.AddrPort.String(), Type: c.purpose(frontend), Owner: c.Owner(frontend),
			AffinitySeconds: int32(held.Affinity[frontend] / time.Second),
		}
		if rule.Type == "HostPort" {
			rule.Owner = pods[c.winner(frontend).target.backends[0].Addr()]
		}
		for name, number := range protocols {
			if number == frontend.Protocol {
				rule.Protocol = string(name)
			}
		}
		near, local := held.Local[frontend]
		for i, address := range held.Backends[frontend] {
			rule.Backends = append(rule.Backends, &wherryv1.RuleBackend{Address: address.String(), Pod: pods[address.Addr()], InsideOnly: local && i >= near})
		}
		if len(rule.Backends) > 0 || rule.Type == "ClusterIP" {
			explained = append(explained, rule)
		}
	}
	slices.SortFunc(explained, func(a, b *wherryv1.ServiceRule) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Frontend, b.Frontend), cmp.Compare(a.Protocol, b.Protocol))
	})
	return explained
}
