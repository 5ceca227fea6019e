package kernel

import (
	"net/netip"
	"testing"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"wherry.dev/wherry/services/proxy/rules"
)

func TestAnUpgradeKeepsTheServicesOfAMapOfVerdicts(t *testing.T) {
	l := newLab(t, false)
	a, _, _ := l.threePods()
	l.apply(services{"tcp 10.96.0.2:80": {toC}})
	former := nftables.Set{Table: table, Name: "frontends", IsMap: true, KeyType: frontends.KeyType, DataType: nftables.TypeVerdict}
	key := frontendKey(rules.Frontend{AddrPort: netip.MustParseAddrPort("10.96.0.2:80"), Protocol: rules.TCP})
	must(t, l.nodes[0].kernel.transact(func(b *batch) {
		b.addSet(&former, []nftables.SetElement{{Key: key, VerdictData: spread{count: 1}.verdict()}})
		b.chain(&nftables.Chain{Name: "services"}, rule(loadFrontend, statement{&expr.Lookup{SetName: former.Name, SourceRegister: first, IsDestRegSet: true}}))
		b.chain(&nftables.Chain{Name: "services-from-node"})
		for _, set := range []nftables.Set{frontends, localFrontends, spreads} {
			b.DelSet(&set)
		}
	}))
	a.expect("tcp 10.96.0.2:80", "c")
	l.nodes[0].start(false)
	a.expect("tcp 10.96.0.2:80", "c")
	l.apply(services{"tcp 10.96.0.2:80": {toB}})
	l.nodes[0].start(false)
	a.expect("tcp 10.96.0.2:80", "b")
}
