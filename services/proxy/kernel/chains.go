package kernel

import (
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/internal/network"
)

const (
	dnsPort      = 53
	refusalChain = "refuse"
)

// replace starts the table afresh, with empty sets.
func (k *Kernel) replace(b *batch) {
	b.AddTable(table) // Deleting a table that is not there would fail the transaction.
	b.DelTable(table)
	k.declare(b)
}

// declare writes the rules that do not depend on the cluster's objects. Sets keep their elements.
func (k *Kernel) declare(b *batch) {
	k.spreads = map[spread]bool{}
	b.AddTable(table)
	for _, set := range allSets {
		b.set(set)
	}
	b.set(clients)
	b.set(spreads)
	b.chain(&nftables.Chain{Name: refusalChain}, rule(protocol(unix.IPPROTO_TCP), resetTCP), portUnreachable)
	k.declareTranslation(b)
	k.declareForwarding(b)
	k.declareNode(b)
	k.declarePolicy(b)
}

func (k *Kernel) declareTranslation(b *batch) {
	// A lookup that overlaps a transaction can miss both the old element and the new. The next finds it.
	anyone, outsider, distant := dispatch(frontends), rule(inOn(k.uplink.index), dispatch(localFrontends)), rule(inOnTunnel, dispatch(localFrontends))
	b.chain(hook("services", nftables.ChainTypeNAT, nftables.ChainHookPrerouting, nftables.ChainPriorityNATDest), outsider, outsider, distant, distant, anyone, anyone)
	b.chain(hook("services-from-node", nftables.ChainTypeNAT, nftables.ChainHookOutput, nftables.ChainPriorityNATDest), anyone, anyone)
	b.chain(hook("sources", nftables.ChainTypeNAT, nftables.ChainHookPostrouting, nftables.ChainPriorityNATSource),
		// A pod would drop a packet that comes from its own address.
		rule(translated, hairpin, masquerade),
		rule(translated, from(loopbackNet), to(network.Pods), masquerade),
		rule(k.staysOnNode(), accept),
		rule(from(network.Pods), to(network.Pods), accept),
		// Only nodes have a route back to a pod.
		rule(from(network.Pods), masquerade),
		// The answer to a NodePort's client must come back through this node, to be translated.
		rule(translated, masquerade))
}

// declareForwarding confines the pods. Every packet of a connection's first direction is judged,
// so that turning egress off also ends the connections that are open.
func (k *Kernel) declareForwarding(b *batch) {
	b.chain(hook("forged", nftables.ChainTypeFilter, nftables.ChainHookPrerouting, nftables.ChainPriorityRaw),
		rule(inOn(k.uplink.index), accept),
		rule(inOnTunnel, accept),
		rule(inOn(loopback), accept),
		rule(from(network.Pods), accept),
		drop)

	forward := []statement{
		// These are not translated, and would go out with a pod's address.
		rule(invalid, drop),
		rule(reply, accept),
		rule(to(network.Services), refuse),
		rule(k.staysOnNode(), accept),
		rule(toPeerPods, accept),
		rule(outOfTunnel, to(network.Pods), accept),
		rule(to(network.Pods), refuse),
		rule(firstSentTo(network.API), accept),
		rule(toPeer, protocol(unix.IPPROTO_TCP), toPorts(network.FirstNodePort, network.LastNodePort), accept),
		rule(toPeer, protocol(unix.IPPROTO_UDP), toPorts(network.FirstNodePort, network.LastNodePort), accept),
		rule(toOpenNode, toIngress, refuse),
		rule(toOpenNode, accept),
		// The control plane is on this network, and so is the host.
		rule(to(k.uplink.address), refuse),
		rule(outOfTunnel, refuse),
		// A host would unwrap it, and pass on whatever source the pod had put inside.
		rule(toTunnelPort, refuse),
	}
	if k.egress {
		forward = append(forward, rule(from(network.Pods), accept), rule(translated, accept))
	}
	b.chain(hook("through-node", nftables.ChainTypeFilter, nftables.ChainHookForward, nftables.ChainPriorityFilter), append(forward, refuse)...)
}

// declareNode covers what is sent to and by the node itself.
func (k *Kernel) declareNode(b *batch) {
	b.chain(hook("to-node", nftables.ChainTypeFilter, nftables.ChainHookInput, nftables.ChainPriorityFilter),
		rule(reply, accept),
		rule(inOn(loopback), accept),
		rule(protocol(unix.IPPROTO_ICMP), accept),
		rule(toAddress(network.DNS), toPorts(dnsPort, dnsPort), accept),
		// Whoever reached these ports through a Service could claim to be any client.
		rule(translated, toIngress, refuse),
		rule(from(network.Pods), toIngress, refuse),
		rule(toOpenNode, accept),
		rule(toAddress(k.uplink.address.Addr()), protocol(unix.IPPROTO_TCP), toPorts(network.FirstNodePort, network.LastNodePort), accept),
		rule(from(network.Pods), refuse))

	// While the proxy restarts, a resolver that is refused gives up, and one that hears nothing asks again.
	// These are an ICMP error that quotes a query, and the reset that answers a SYN.
	const unreachable, quotedPort, sequence = 3, 8 + 20 + 2, 4
	fromDNS := from(netip.PrefixFrom(network.DNS, 32))
	output := []statement{
		rule(fromDNS, protocol(unix.IPPROTO_ICMP), inTransport(0, unreachable), inTransport(quotedPort, portBytes(dnsPort)...), drop),
		rule(fromDNS, protocol(unix.IPPROTO_TCP), inTransport(0, portBytes(dnsPort)...), inTransport(sequence, 0, 0, 0, 0), drop),
		rule(reply, accept),
		rule(to(loopbackNet), accept),
		rule(translated, to(network.Pods), accept),
	}
	inside := []statement{
		rule(notOutOf(k.uplink.index), accept),
		rule(toPeerPods, accept),
		rule(to(network.Pods), refuse),
		rule(to(network.Services), refuse),
	}
	if k.egress {
		output = append(output, inside...)
	} else {
		// This confines hostNetwork pods, and Docker's resolver, which asks the host's from this namespace.
		if k.uplink.host.Is4() {
			output = append(output, rule(toAddress(k.uplink.host), refuse))
		}
		for _, gateway := range []netip.AddrPort{k.server.API, k.server.RPC} {
			if gateway.IsValid() {
				output = append(output, rule(toAddress(gateway.Addr()), protocol(unix.IPPROTO_TCP), toPorts(gateway.Port(), gateway.Port()), accept))
			}
		}
		// The hook sees the link that a packet was to take before it was translated.
		output = slices.Concat(output, []statement{rule(to(k.uplink.address), accept), rule(toPeer, accept), rule(translated, refuse)}, inside, []statement{refuse})
	}
	b.chain(hook("from-node", nftables.ChainTypeFilter, nftables.ChainHookOutput, nftables.ChainPriorityFilter), output...)
}

func hook(name string, kind nftables.ChainType, at *nftables.ChainHook, priority *nftables.ChainPriority) *nftables.Chain {
	return &nftables.Chain{Name: name, Type: kind, Hooknum: at, Priority: priority}
}
