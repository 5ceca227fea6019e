package kernel

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"

	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/rules"
)

// clearStaleFlows forgets the UDP flows that lead anywhere but to a current backend. Such a flow
// has no end, so a client that keeps sending would keep its old destination for ever.
func (k *Kernel) clearStaleFlows(previous *rules.Ruleset, next rules.Ruleset) error {
	if previous != nil && !changesUDP(*previous, next) && !changesUDP(next, *previous) {
		return nil
	}
	if _, err := k.handle.ConntrackDeleteFilters(netlink.ConntrackTable, netlink.FAMILY_V4, staleFlows{previous, next, k.uplink.address.Addr()}); err != nil {
		return fmt.Errorf("clearing stale UDP flows: %w", err)
	}
	return nil
}

func changesUDP(from, to rules.Ruleset) bool {
	for frontend, backends := range from.Backends {
		if frontend.Protocol == rules.UDP && !slices.Equal(backends, to.Backends[frontend]) {
			return true
		}
	}
	return false
}

type staleFlows struct {
	// previous is nil if ruleset is whole. Otherwise only the frontends in either are judged.
	previous *rules.Ruleset
	ruleset  rules.Ruleset
	node     netip.Addr
}

func (s staleFlows) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	asked := netip.AddrPortFrom(addressOf(flow.Forward.DstIP), flow.Forward.DstPort)
	toService := network.Services.Contains(asked.Addr()) && asked.Addr() != network.DNS
	toNodePort := asked.Addr() == s.node && asked.Port() >= network.FirstNodePort && asked.Port() <= network.LastNodePort
	frontend := rules.Frontend{AddrPort: asked, Protocol: rules.UDP}
	listed := s.ruleset.Backends[frontend] != nil || s.previous != nil && s.previous.Backends[frontend] != nil
	if rules.Protocol(flow.Forward.Protocol) != rules.UDP || !listed && (s.previous != nil || !toService && !toNodePort) {
		return false
	}
	answering := netip.AddrPortFrom(addressOf(flow.Reverse.SrcIP), flow.Reverse.SrcPort)
	return !slices.Contains(s.ruleset.Backends[frontend], answering)
}
