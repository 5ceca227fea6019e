package node

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/reconcile"
)

// PodRanges gives each node its spec.podCIDR. All nodes share one key, so that two plans never
// hand out the same range.
var PodRanges = reconcile.Controller{
	Name: "pod-ranges",
	Keys: func(_ *cache.State, c cache.Change) []cache.Ref {
		if before, after, ok := cache.Nodes.Sides(c); ok && (before == nil || after == nil || after.Spec.PodCIDR == "") {
			return []cache.Ref{{Resource: cache.Nodes.Resource}}
		}
		return nil
	},
	Plan: allot,
}

func allot(s *cache.State, _ cache.Ref, _ time.Time) (plan reconcile.Plan) {
	nodes := cache.Nodes.All(s)
	free := allRanges()
	for _, node := range nodes {
		if taken, err := netip.ParsePrefix(node.Spec.PodCIDR); err == nil {
			free = slices.DeleteFunc(free, taken.Overlaps)
		}
	}
	for _, node := range nodes {
		if node.Spec.PodCIDR != "" {
			continue
		}
		cause := s.Stamp(cache.RefOf(node))
		if len(free) == 0 {
			// Each node that joins brings a plan, which must not tell all the others again.
			warning := source.Warning(node, "CIDRNotAvailable", "Every range of %s is in use, so this node can run no pods. Delete a node to free one.", network.Pods)
			if s.Get(warning.Ref) == nil {
				plan.Do(warning.Because(cause))
			}
			continue
		}
		next := node.DeepCopy()
		next.Spec.PodCIDR, next.Spec.PodCIDRs = free[0].String(), []string{free[0].String()}
		free = free[1:]
		plan.Do(client.Update(next).Because(cause))
	}
	return plan
}

func allRanges() []netip.Prefix {
	ranges := make([]netip.Prefix, 1<<(network.NodeBits-network.Pods.Bits()))
	first := binary.BigEndian.Uint32(network.Pods.Addr().AsSlice())
	for i := range ranges {
		var address [4]byte
		binary.BigEndian.PutUint32(address[:], first+uint32(i)<<(32-network.NodeBits))
		ranges[i] = netip.PrefixFrom(netip.AddrFrom4(address), network.NodeBits)
	}
	return ranges
}
