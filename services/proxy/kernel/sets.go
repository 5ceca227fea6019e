package kernel

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/rules"
)

// Whatever follows from the cluster's objects is an element of one of these. No Service has a rule
// or a chain of its own, so neither a packet nor a change costs the kernel more rules as they grow.
var (
	// frontends maps an address, protocol and port to the chain for its number of backends.
	frontends = nftables.Set{
		Table: table, Name: "frontends", IsMap: true, DataType: nftables.TypeVerdict,
		KeyType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetProto, nftables.TypeInetService),
	}
	// backends maps a frontend and an index to an address and port. A mark is the one plain
	// 32-bit number that `nft list` can print as part of a key.
	backends = nftables.Set{
		Table: table, Name: "backends", IsMap: true, DataType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetService),
		KeyType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetProto, nftables.TypeInetService, nftables.TypeMark),
	}
	// hairpins has each backend's address twice, because a rule cannot compare two fields.
	hairpins = nftables.Set{Table: table, Name: "hairpins", KeyType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeIPAddr)}
	// peers has the other nodes' addresses, and peerPods the first address of their pod ranges.
	peers    = nftables.Set{Table: table, Name: "peers", KeyType: nftables.TypeIPAddr}
	peerPods = nftables.Set{Table: table, Name: "peer-pods", KeyType: nftables.TypeIPAddr}

	allSets = []nftables.Set{frontends, backends, hairpins, peers, peerPods}
)

// contents is a ruleset in the shape of the sets.
type contents struct {
	frontends                 map[rules.Frontend]int
	backends                  map[slot]netip.AddrPort
	hairpins, peers, peerPods map[netip.Addr]bool
}

type slot struct {
	frontend rules.Frontend
	index    int
}

func contentsOf(ruleset rules.Ruleset) contents {
	c := contents{map[rules.Frontend]int{}, map[slot]netip.AddrPort{}, map[netip.Addr]bool{}, map[netip.Addr]bool{}, map[netip.Addr]bool{}}
	for frontend, all := range ruleset.Backends {
		c.frontends[frontend] = len(all)
		for index, backend := range all {
			c.backends[slot{frontend, index}] = backend
			if network.Pods.Contains(backend.Addr()) {
				c.hairpins[backend.Addr()] = true
			}
		}
	}
	for pods, peer := range ruleset.Peers {
		c.peers[peer], c.peerPods[pods.Addr()] = true, true
	}
	return c
}

// update adds to a batch the difference between two rulesets. previous is nil if it is not known.
func update(b *batch, previous *rules.Ruleset, next rules.Ruleset) {
	if previous == nil {
		previous = &rules.Ruleset{}
		for _, set := range allSets {
			b.FlushSet(&set)
		}
	}
	from, to := contentsOf(*previous), contentsOf(next)
	change(b, backends, from.backends, to.backends, func(s slot, backend netip.AddrPort) nftables.SetElement {
		return nftables.SetElement{
			Key: binary.NativeEndian.AppendUint32(frontendKey(s.frontend), uint32(s.index)),
			Val: concat(backend.Addr().AsSlice(), portBytes(backend.Port())),
		}
	})
	change(b, frontends, from.frontends, to.frontends, func(frontend rules.Frontend, count int) nftables.SetElement {
		return nftables.SetElement{Key: frontendKey(frontend), VerdictData: &expr.Verdict{Kind: expr.VerdictGoto, Chain: spreadChain(count)}}
	})
	change(b, hairpins, from.hairpins, to.hairpins, func(address netip.Addr, _ bool) nftables.SetElement {
		return nftables.SetElement{Key: slices.Repeat(address.AsSlice(), 2)}
	})
	address := func(address netip.Addr, _ bool) nftables.SetElement {
		return nftables.SetElement{Key: address.AsSlice()}
	}
	change(b, peers, from.peers, to.peers, address)
	change(b, peerPods, from.peerPods, to.peerPods, address)
}

func frontendKey(f rules.Frontend) []byte {
	return concat(f.Addr().AsSlice(), []byte{byte(f.Protocol)}, portBytes(f.Port()))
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
