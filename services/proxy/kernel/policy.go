package kernel

import (
	"reflect"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/rules"
)

// These chains accept what NetworkPolicies allow. They start empty, so the pods of a new node are
// closed until its proxy knows the policies, and a restart leaves them as they are.
const (
	ingressChain = "allowed-ingress"
	egressChain  = "allowed-egress"
)

// These chains drop what those do not accept.
const (
	judgeIngress = "judge-ingress"
	judgeEgress  = "judge-egress"
)

// Each chain that accepts has a copy, and they are rewritten in turn. The kernel switches to a transaction's
// rules a moment before it fills their sets, and an allowed packet would be lost in between.
var copies = []string{"", "-copy"}

// declarePolicy judges new connections, by their translated destination. It drops and does not
// refuse, so that a client which was only too early gets through when it sends again. Of what the
// node itself sends, only an Ingress's requests are judged, and so probes pass.
func (k *Kernel) declarePolicy(b *batch) {
	var ingress, egress []statement
	for _, suffix := range copies {
		b.AddChain(&nftables.Chain{Table: table, Name: ingressChain + suffix})
		b.AddChain(&nftables.Chain{Table: table, Name: egressChain + suffix})
		ingress, egress = append(ingress, jump(ingressChain+suffix)), append(egress, jump(egressChain+suffix))
	}
	b.chain(&nftables.Chain{Name: judgeIngress}, append(ingress, drop)...)
	b.chain(&nftables.Chain{Name: judgeEgress}, append(egress, drop)...)
	// What is refused anyway has been by now.
	late := new(*nftables.ChainPriorityFilter + 1)
	b.chain(hook("from-pods", nftables.ChainTypeFilter, nftables.ChainHookForward, late),
		rule(underWay, accept),
		rule(inOn(k.uplink.index), accept),
		rule(inOnTunnel, accept),
		rule(hairpin, accept),
		jump(judgeEgress))
	b.chain(hook("from-pods-to-dns", nftables.ChainTypeFilter, nftables.ChainHookInput, late),
		rule(underWay, accept),
		rule(inOn(loopback), accept),
		rule(toAddress(network.DNS), jump(judgeEgress)),
		rule(from(network.Pods), toAddress(k.uplink.address.Addr()), jump(judgeEgress)))
	b.chain(hook("from-ingress", nftables.ChainTypeFilter, nftables.ChainHookOutput, late),
		rule(underWay, accept),
		rule(forIngress, to(network.Pods), k.staysOnNode(), jump(judgeIngress)))
	b.chain(hook("to-pods", nftables.ChainTypeFilter, nftables.ChainHookForward, late),
		rule(underWay, accept),
		rule(hairpin, accept),
		rule(k.staysOnNode(), jump(judgeIngress)))
}

// updatePolicy rewrites a chain whole if its guard has changed. The addresses are in sets that
// belong to their rules, so a packet passes only if the old guard or the new allows it.
func (k *Kernel) updatePolicy(previous *rules.Ruleset, next rules.Ruleset) error {
	for _, suffix := range copies {
		err := k.transact(func(b *batch) {
			if previous == nil || !reflect.DeepEqual(previous.Ingress, next.Ingress) {
				b.guard(ingressChain+suffix, next.Ingress)
			}
			if previous == nil || !reflect.DeepEqual(previous.Egress, next.Egress) {
				b.guard(egressChain+suffix, next.Egress)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) guard(chain string, guard rules.Guard) {
	var allowed []statement
	if !guard.Enforced {
		allowed = append(allowed, accept)
	}
	for _, a := range guard.Allowed {
		var service statement
		if a.Protocol != 0 {
			service = protocol(byte(a.Protocol))
		}
		if a.FirstPort != 0 {
			service = rule(service, toPorts(a.FirstPort, a.LastPort))
		}
		// A rule's set must come in one message.
		for sources := range slices.Chunk(a.From, elementsPerMessage) {
			for destinations := range slices.Chunk(a.To, elementsPerMessage) {
				allowed = append(allowed, rule(b.among(source(first), sources), b.among(destination(first), destinations), service, accept))
			}
		}
	}
	b.chain(&nftables.Chain{Name: chain}, allowed...)
}

// among matches an address in any of the spans. The statement can be used in one rule only.
func (b *batch) among(load expr.Any, spans rules.Spans) statement {
	if len(spans) == 1 {
		return statement{load, &expr.Range{Op: expr.CmpOpEq, Register: first, FromData: spans[0].First.AsSlice(), ToData: spans[0].Last.AsSlice()}}
	}
	var bounds []nftables.SetElement
	for _, span := range spans {
		bounds = append(bounds, nftables.SetElement{Key: span.First.AsSlice()})
		// An interval that runs to the last address has no end.
		if end := span.Last.Next(); end.IsValid() {
			bounds = append(bounds, nftables.SetElement{Key: end.AsSlice(), IntervalEnd: true})
		}
	}
	set := &nftables.Set{Table: table, Anonymous: true, Constant: true, Interval: true, KeyType: nftables.TypeIPAddr}
	b.addSet(set, bounds)
	return statement{load, &expr.Lookup{SetName: set.Name, SetID: set.ID, SourceRegister: first}}
}
