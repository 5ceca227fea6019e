// Package podnet gives each pod an address, and a link that is routed from its node.
package podnet

import (
	"fmt"
	"maps"
	"net/netip"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Pool knows which pod has which address. Its zero value is ready, and it is safe for concurrent use.
type Pool struct {
	mu      sync.Mutex
	holders map[netip.Addr]types.UID
	last    netip.Addr
}

// Claim records an address that a pod had before the agent started, unless the pod has another or
// another pod has the address.
func (p *Pool) Claim(uid types.UID, address netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if address.IsValid() && p.holders[address] == "" && !p.of(uid).IsValid() {
		p.give(uid, address)
	}
}

// Take returns a pod's address in a range, giving it one if need be. Addresses are handed out in
// turn, so that one which has just been freed rests for as long as it can.
func (p *Pool) Take(uid types.UID, within netip.Prefix) (netip.Addr, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.of(uid)
	if within.Contains(own) {
		return own, nil
	}
	delete(p.holders, own)
	first, address := nodeSide(within).Next(), p.last
	for range 1 << (32 - within.Bits()) {
		// The last address of a range is not used.
		if address = address.Next(); !within.Contains(address.Next()) || address.Less(first) {
			address = first
		}
		if p.holders[address] == "" {
			p.give(uid, address)
			return address, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("no address is free in the node's range %s", within)
}

// Release frees a pod's address, if it has one.
func (p *Pool) Release(uid types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.holders, func(_ netip.Addr, holder types.UID) bool { return holder == uid })
}

func (p *Pool) of(uid types.UID) netip.Addr {
	for address, holder := range p.holders {
		if holder == uid {
			return address
		}
	}
	return netip.Addr{}
}

func (p *Pool) give(uid types.UID, address netip.Addr) {
	if p.holders == nil {
		p.holders = map[netip.Addr]types.UID{}
	}
	p.holders[address], p.last = uid, address
}

// nodeSide is the address that a node has on the links to its pods.
func nodeSide(within netip.Prefix) netip.Addr { return within.Masked().Addr().Next() }
