package kernel

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/network"
)

// statement is a match, an action, or several in a row. These are the words of chains.go.
type statement []expr.Any

func rule(parts ...statement) statement { return slices.Concat(parts...) }

// Consecutive 32-bit registers, which together hold a concatenated key or value.
const (
	first  = unix.NFT_REG_1
	second = unix.NFT_REG32_01
	third  = unix.NFT_REG32_02
	fourth = unix.NFT_REG32_03
)

// From the kernel's nf_conntrack_common.h and icmp.h.
const (
	statusDestinationNAT = 1 << 5
	directionReply       = 1
	codePortUnreachable  = 3
)

var (
	accept          = statement{&expr.Verdict{Kind: expr.VerdictAccept}}
	drop            = statement{&expr.Verdict{Kind: expr.VerdictDrop}}
	refuse          = statement{&expr.Verdict{Kind: expr.VerdictGoto, Chain: refusalChain}}
	resetTCP        = statement{&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}}
	portUnreachable = statement{&expr.Reject{Type: unix.NFT_REJECT_ICMP_UNREACH, Code: codePortUnreachable}}
	// Random ports keep two new connections from racing for the same one.
	masquerade = statement{&expr.Masq{FullyRandom: true}}

	reply      = statement{&expr.Ct{Key: expr.CtKeyDIRECTION, Register: first}, equals([]byte{directionReply})}
	invalid    = hasBit(expr.CtKeySTATE, expr.CtStateBitINVALID)
	underWay   = hasBit(expr.CtKeySTATE, expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED)
	translated = hasBit(expr.CtKeySTATUS, statusDestinationNAT)

	hairpin    = statement{source(first), destination(second), member(hairpins.Name)}
	toPeer     = statement{destination(first), member(peers.Name)}
	toOpenNode = statement{destination(first), member(openNodes.Name)}
	toPeerPods = statement{destination(first), mask(net.CIDRMask(network.NodeBits, 32)), member(peerPods.Name)}

	// The tunnel is known by its name, because it comes and goes.
	inOnTunnel     = statement{&expr.Meta{Key: expr.MetaKeyIIFNAME, Register: first}, equals(tunnelName)}
	outOfTunnel    = statement{&expr.Meta{Key: expr.MetaKeyOIFNAME, Register: first}, equals(tunnelName)}
	notOutOfTunnel = statement{&expr.Meta{Key: expr.MetaKeyOIFNAME, Register: first}, differs(tunnelName)}
	tunnelName     = []byte(hosts.TunnelLink + "\x00")
	toTunnelPort   = rule(protocol(unix.IPPROTO_UDP), statement{destinationPort(first), member(tunnelPorts.Name)})

	forIngress = statement{&expr.Meta{Key: expr.MetaKeyMARK, Register: first}, equals(native(network.IngressMark))}
	toIngress  = rule(protocol(unix.IPPROTO_TCP), toPorts(network.IngressHTTP, network.AnnouncedHTTPS))

	loadFrontend = statement{destination(first), &expr.Meta{Key: expr.MetaKeyL4PROTO, Register: second}, destinationPort(third)}
)

// dispatch goes to the chain of the spread that a map has for the packet's frontend. The spread
// passes through the packet's mark, because `nft list` aborts on a rule that makes one map's value another's key.
func dispatch(set nftables.Set) statement {
	return rule(loadFrontend, statement{
		&expr.Lookup{SetName: set.Name, SourceRegister: first, DestRegister: first, IsDestRegSet: true},
		&expr.Meta{Key: expr.MetaKeyMARK, SourceRegister: true, Register: first},
		&expr.Meta{Key: expr.MetaKeyMARK, Register: first},
		&expr.Lookup{SetName: spreads.Name, SourceRegister: first, DestRegister: unix.NFT_REG_VERDICT, IsDestRegSet: true},
	})
}

func jump(chain string) statement {
	return statement{&expr.Verdict{Kind: expr.VerdictJump, Chain: chain}}
}

// toOneOf translates the destination to one of a frontend's first count backends.
func toOneOf(count int) statement {
	return rule(loadFrontend, statement{
		randomIndex(count),
		&expr.Lookup{SetName: backends.Name, SourceRegister: first, DestRegister: first, IsDestRegSet: true},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: first, RegProtoMin: second},
	})
}

func randomIndex(count int) expr.Any {
	return &expr.Numgen{Type: unix.NFT_NG_RANDOM, Modulus: uint32(count), Register: fourth}
}

func from(prefix netip.Prefix) statement { return within(source(first), prefix) }

func to(prefix netip.Prefix) statement { return within(destination(first), prefix) }

func toAddress(address netip.Addr) statement {
	return statement{destination(first), equals(address.AsSlice())}
}

// firstSentTo matches the destination that a connection had before it was translated.
func firstSentTo(address netip.Addr) statement {
	return statement{&expr.Ct{Key: expr.CtKeyDST, Register: first}, equals(address.AsSlice())}
}

func toPorts(low, high uint16) statement {
	return statement{destinationPort(first), &expr.Range{Op: expr.CmpOpEq, Register: first, FromData: portBytes(low), ToData: portBytes(high)}}
}

// inTransport matches bytes at an offset from the start of the header that follows IP's.
func inTransport(offset uint32, data ...byte) statement {
	return statement{&expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: uint32(len(data)), DestRegister: first}, equals(data)}
}

func protocol(number byte) statement {
	return statement{&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: first}, equals([]byte{number})}
}

func inOn(link int) statement {
	return statement{&expr.Meta{Key: expr.MetaKeyIIF, Register: first}, equals(native(uint32(link)))}
}

func notOutOf(link int) statement {
	return statement{&expr.Meta{Key: expr.MetaKeyOIF, Register: first}, differs(native(uint32(link)))}
}

// staysOnNode matches what leaves by the link of one of the node's own pods.
func (k *Kernel) staysOnNode() statement { return rule(notOutOf(k.uplink.index), notOutOfTunnel) }

func within(load expr.Any, prefix netip.Prefix) statement {
	return statement{load, mask(net.CIDRMask(prefix.Bits(), 32)), equals(prefix.Masked().Addr().AsSlice())}
}

func hasBit(key expr.CtKey, bit uint32) statement {
	return statement{&expr.Ct{Key: key, Register: first}, mask(native(bit)), differs(native(0))}
}

func source(register uint32) expr.Any {
	return &expr.Payload{Base: expr.PayloadBaseNetworkHeader, Offset: 12, Len: 4, DestRegister: register}
}

func destination(register uint32) expr.Any {
	return &expr.Payload{Base: expr.PayloadBaseNetworkHeader, Offset: 16, Len: 4, DestRegister: register}
}

func destinationPort(register uint32) expr.Any {
	return &expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2, DestRegister: register}
}

func mask(bits []byte) expr.Any {
	return &expr.Bitwise{SourceRegister: first, DestRegister: first, Len: 4, Mask: bits, Xor: native(0)}
}

func equals(data []byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: first, Data: data} }

func differs(data []byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpNeq, Register: first, Data: data} }

func member(set string) expr.Any { return &expr.Lookup{SetName: set, SourceRegister: first} }

func native(number uint32) []byte { return binary.NativeEndian.AppendUint32(nil, number) }
