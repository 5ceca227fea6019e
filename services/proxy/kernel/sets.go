package kernel

import (
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"

	"github.com/google/nftables"

	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/rules"
)

// Whatever follows from Services and Nodes is an element of one of these. No Service has a rule
// or a chain of its own, so neither a packet nor a change costs the kernel more rules as they grow.
var (
	// frontends maps an address, protocol and port to its spread. It must not name the chain itself:
	// whenever a map of verdicts gains a goto, the kernel goes over all such maps in search of loops.
	frontends = nftables.Set{
		Table: table, Name: "spread-of", IsMap: true, DataType: spreads.KeyType,
		KeyType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetProto, nftables.TypeInetService),
	}
	// localFrontends overrides it for clients outside the node.
	localFrontends = nftables.Set{Table: table, Name: "local-spread-of", IsMap: true, DataType: spreads.KeyType, KeyType: frontends.KeyType}
	// backends maps a frontend and an index to an address and port. A mark is the one plain
	// 32-bit number that `nft list` can print as part of a key.
	backends = nftables.Set{
		Table: table, Name: "backends", IsMap: true, DataType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetService),
		KeyType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetProto, nftables.TypeInetService, nftables.TypeMark),
	}
	// keepable maps a frontend with session affinity, and the address of one of its backends, to that backend.
	keepable = nftables.Set{Table: table, Name: "keepable", IsMap: true, KeyType: clients.KeyType, DataType: backends.DataType}
	// hairpins has each backend's address twice, because a rule cannot compare two fields.
	hairpins = nftables.Set{Table: table, Name: "hairpins", KeyType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeIPAddr)}
	// peers has the other nodes' addresses, and peerPods the first address of their pod ranges.
	peers    = nftables.Set{Table: table, Name: "peers", KeyType: nftables.TypeIPAddr}
	peerPods = nftables.Set{Table: table, Name: "peer-pods", KeyType: nftables.TypeIPAddr}
	// openNodes has the addresses of the nodes that have a hostNetwork pod.
	openNodes = nftables.Set{Table: table, Name: "open-nodes", KeyType: nftables.TypeIPAddr}
	// tunnelPorts has the port of VXLAN while the cluster has other hosts.
	tunnelPorts = nftables.Set{Table: table, Name: "tunnel-ports", KeyType: nftables.TypeInetService}

	allSets = []nftables.Set{frontends, localFrontends, backends, keepable, hairpins, peers, peerPods, openNodes, tunnelPorts}
)

// clients maps a frontend and a client's address to that of the backend that it keeps. Only packets
// write to it. While it is full, further clients have no affinity.
var clients = nftables.Set{
	Table: table, Name: "clients", IsMap: true, Dynamic: true, HasTimeout: true, Size: 1<<16 - 1, DataType: nftables.TypeIPAddr,
	KeyType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetProto, nftables.TypeInetService, nftables.TypeIPAddr),
}

// contents is a ruleset in the shape of the sets.
type contents struct {
	frontends, localFrontends  map[rules.Frontend]spread
	keepable                   map[pairing]netip.AddrPort
	backends                   map[slot]netip.AddrPort
	peers, peerPods, openNodes map[netip.Addr]bool
	tunnelPorts                map[uint16]bool
}

type slot struct {
	frontend rules.Frontend
	index    int
}

type pairing struct {
	frontend rules.Frontend
	address  netip.Addr
}

func (c contents) spreads() []spread {
	return slices.AppendSeq(slices.Collect(maps.Values(c.frontends)), maps.Values(c.localFrontends))
}

func contentsOf(ruleset rules.Ruleset) contents {
	c := contents{
		frontends: map[rules.Frontend]spread{}, localFrontends: map[rules.Frontend]spread{}, keepable: map[pairing]netip.AddrPort{},
		backends: map[slot]netip.AddrPort{}, openNodes: ruleset.OpenNodes, peers: map[netip.Addr]bool{}, peerPods: map[netip.Addr]bool{},
	}
	for frontend, all := range ruleset.Backends {
		affinity := ruleset.Affinity[frontend]
		c.frontends[frontend] = spread{min(len(all), maxCount), affinity}
		if count, local := ruleset.Local[frontend]; local {
			c.localFrontends[frontend] = spread{min(count, maxCount), affinity}
		}
		for index, backend := range all {
			c.backends[slot{frontend, index}] = backend
			if affinity > 0 {
				c.keepable[pairing{frontend, backend.Addr()}] = backend
			}
		}
	}
	for pods, peer := range ruleset.Peers {
		c.peers[peer], c.peerPods[pods.Addr()] = true, true
	}
	for peer := range ruleset.Distant {
		c.peers[peer], c.tunnelPorts = true, map[uint16]bool{hosts.TunnelPort: true}
	}
	return c
}

// update adds to a batch the difference from the last ruleset. previous is nil if it is not known.
func (k *Kernel) update(b *batch, previous *rules.Ruleset, to contents) {
	if previous == nil {
		previous, k.hairpins = &rules.Ruleset{}, map[netip.Addr]int{}
		for _, set := range allSets {
			b.FlushSet(&set)
		}
	}
	from := contentsOf(*previous)
	change(b, backends, from.backends, to.backends, func(s slot, backend netip.AddrPort) nftables.SetElement {
		return nftables.SetElement{
			Key: binary.NativeEndian.AppendUint32(frontendKey(s.frontend), uint32(s.index)),
			Val: backendValue(backend),
		}
	})
	change(b, frontends, from.frontends, to.frontends, frontendElement)
	change(b, localFrontends, from.localFrontends, to.localFrontends, frontendElement)
	change(b, keepable, from.keepable, to.keepable, func(p pairing, backend netip.AddrPort) nftables.SetElement {
		return nftables.SetElement{Key: append(frontendKey(p.frontend), p.address.AsSlice()...), Val: backendValue(backend)}
	})
	were, are := k.recount(from, to)
	change(b, hairpins, were, are, func(address netip.Addr, _ bool) nftables.SetElement {
		return nftables.SetElement{Key: slices.Repeat(address.AsSlice(), 2)}
	})
	address := func(address netip.Addr, _ bool) nftables.SetElement {
		return nftables.SetElement{Key: address.AsSlice()}
	}
	change(b, peers, from.peers, to.peers, address)
	change(b, peerPods, from.peerPods, to.peerPods, address)
	change(b, openNodes, from.openNodes, to.openNodes, address)
	change(b, tunnelPorts, from.tunnelPorts, to.tunnelPorts, func(port uint16, _ bool) nftables.SetElement {
		return nftables.SetElement{Key: portBytes(port)}
	})
}

// recount returns which of the pods in a change were any frontend's backend, and which are now.
func (k *Kernel) recount(from, to contents) (were, are map[netip.Addr]bool) {
	moves := map[netip.Addr]int{}
	for _, backend := range from.backends {
		moves[backend.Addr()]--
	}
	for _, backend := range to.backends {
		moves[backend.Addr()]++
	}
	were, are = map[netip.Addr]bool{}, map[netip.Addr]bool{}
	for address, move := range moves {
		if !network.Pods.Contains(address) {
			continue
		}
		if k.hairpins[address] > 0 {
			were[address] = true
		}
		if k.hairpins[address] += move; k.hairpins[address] > 0 {
			are[address] = true
		} else {
			delete(k.hairpins, address)
		}
	}
	return were, are
}

func frontendElement(frontend rules.Frontend, s spread) nftables.SetElement {
	return nftables.SetElement{Key: frontendKey(frontend), Val: s.key()}
}

func frontendKey(f rules.Frontend) []byte {
	return concat(f.Addr().AsSlice(), []byte{byte(f.Protocol)}, portBytes(f.Port()))
}

func backendValue(backend netip.AddrPort) []byte {
	return concat(backend.Addr().AsSlice(), portBytes(backend.Port()))
}

// concat joins fields as the kernel's registers hold them: four bytes each.
func concat(fields ...[]byte) []byte {
	joined := make([]byte, 4*len(fields))
	for i, field := range fields {
		copy(joined[4*i:], field)
	}
	return joined
}

func portBytes(port uint16) []byte { return binary.BigEndian.AppendUint16(nil, port) }
