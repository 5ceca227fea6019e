package kernel

import (
	"fmt"
	"time"

	"github.com/google/nftables"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/proxy/rules"
)

// adopt keeps Services working through an upgrade from a release whose maps led from frontends
// straight to chains. It must follow declare, which takes away the rules that use those maps.
func (k *Kernel) adopt(b *batch) {
	for name, successor := range map[string]nftables.Set{"frontends": frontends, "local-frontends": localFrontends} {
		former, err := b.GetSetByName(table, name)
		if err != nil {
			continue
		}
		// If they cannot be read, the first ruleset brings them back.
		elements, _ := b.GetSetElements(former)
		held := map[rules.Frontend]spread{}
		for _, element := range elements {
			held[frontendOf(element.Key)] = spreadIn(element.Val)
		}
		k.declareSpreads(b, contents{frontends: held})
		b.FlushSet(&successor)
		change(b, successor, nil, held, frontendElement)
		b.DelSet(former)
	}
}

// spreadIn reads a verdict's attributes. One that leads to no spread's chain has no backends.
func spreadIn(verdict []byte) (s spread) {
	attributes, err := netlink.NewAttributeDecoder(verdict)
	for err == nil && attributes.Next() {
		if attributes.Type() == unix.NFTA_VERDICT_CHAIN {
			var seconds int
			// The name ends early if there is no affinity.
			_, _ = fmt.Sscanf(attributes.String(), "one-of-%d-for-%ds", &s.count, &seconds)
			s.affinity = time.Duration(seconds) * time.Second
		}
	}
	return s
}
