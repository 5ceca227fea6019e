package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// spread is a way to choose a backend. It has a chain, which all frontends that choose so share.
type spread struct {
	// count is how many of the frontend's first backends there are to choose from.
	count int
	// affinity is how long a client keeps its backend after its last new connection, if at all.
	affinity time.Duration
}

// spreads maps a spread's key to its chain. Like the chains, its elements stay.
var spreads = nftables.Set{Table: table, Name: "spreads", IsMap: true, KeyType: nftables.TypeMark, DataType: nftables.TypeVerdict}

// A key has the count in its low bits, and above them the seconds of affinity, which are at most a day's.
const (
	countBits = 15
	maxCount  = 1<<countBits - 1
)

func (s spread) key() []byte {
	return native(uint32(s.affinity/time.Second)<<countBits | uint32(s.count))
}

func spreadOf(key []byte) spread {
	number := binary.NativeEndian.Uint32(key)
	return spread{int(number & maxCount), time.Duration(number>>countBits) * time.Second}
}

func (s spread) chain() string {
	if s.affinity == 0 {
		return fmt.Sprintf("one-of-%d", s.count)
	}
	return fmt.Sprintf("one-of-%d-for-%ds", s.count, s.affinity/time.Second)
}

// verdict leaves a connection that has no backend untranslated, to be refused.
func (s spread) verdict() *expr.Verdict {
	if s.count == 0 {
		return &expr.Verdict{Kind: expr.VerdictAccept}
	}
	return &expr.Verdict{Kind: expr.VerdictGoto, Chain: s.chain()}
}

// declareSpreads writes the chains that are missing. They pick at random, because a counter that
// frontends shared could fall into step with a client that uses them in turn.
func (k *Kernel) declareSpreads(b *batch, c contents) {
	for _, s := range c.spreads() {
		if k.spreads[s] {
			continue
		}
		k.spreads[s] = true
		var remembering []statement
		if s.affinity > 0 {
			remembering = s.remembering()
		}
		if s.count > 0 {
			// The last rule catches a packet that chose an index just as a transaction removed it.
			b.chain(&nftables.Chain{Name: s.chain()}, append(remembering, toOneOf(s.count), toOneOf(1))...)
		}
		b.err = errors.Join(b.err, b.SetAddElements(&spreads, []nftables.SetElement{{Key: s.key(), VerdictData: s.verdict()}}))
	}
}

// dynsetDelete is from the kernel's nf_tables.h.
const dynsetDelete = 2

// remembering sends a client to the backend that it had, or forgets that if it has been removed,
// and chooses anew. The kernel does all of it, so affinity holds while the proxy is down. The
// backend's address passes through the packet's mark, because `nft list` aborts on a rule that
// makes one map's value part of another's key.
func (s spread) remembering() []statement {
	// These follow the four registers of a key.
	const marked, backendAddress, backendPort = unix.NFT_REG32_04, unix.NFT_REG32_05, unix.NFT_REG32_06
	loadClient := rule(loadFrontend, statement{source(fourth)})
	markFrom := func(set nftables.Set) statement {
		return statement{
			&expr.Lookup{SetName: set.Name, SourceRegister: first, DestRegister: first, IsDestRegSet: true},
			&expr.Meta{Key: expr.MetaKeyMARK, SourceRegister: true, Register: first},
		}
	}
	record := func(operation uint32, timeout time.Duration) statement {
		return rule(loadClient, statement{
			&expr.Meta{Key: expr.MetaKeyMARK, Register: marked},
			&expr.Dynset{SetName: clients.Name, Operation: operation, SrcRegKey: first, SrcRegData: marked, Timeout: timeout},
		})
	}
	toMarked := rule(
		loadFrontend,
		statement{
			&expr.Meta{Key: expr.MetaKeyMARK, Register: fourth},
			&expr.Lookup{SetName: keepable.Name, SourceRegister: first, DestRegister: backendAddress, IsDestRegSet: true},
		},
		record(unix.NFT_DYNSET_OP_UPDATE, s.affinity),
		statement{&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: backendAddress, RegProtoMin: backendPort}})
	return []statement{
		rule(loadClient, markFrom(clients), toMarked),
		record(dynsetDelete, 0),
		rule(loadFrontend, statement{randomIndex(s.count)}, markFrom(backends), toMarked),
	}
}
