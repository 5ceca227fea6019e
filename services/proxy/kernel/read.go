package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/google/nftables"

	"wherry.dev/wherry/services/proxy/rules"
)

// Services reads the Services' part of a ruleset back from the kernel: Backends, Local and Affinity.
// Unlike the other methods, it may be called at any time.
func (k *Kernel) Services() (rules.Ruleset, error) {
	var options []nftables.ConnOption
	if k.namespace.IsOpen() {
		options = append(options, nftables.WithNetNSFd(int(k.namespace)))
	}
	conn, err := nftables.New(options...)
	if err != nil {
		return rules.Ruleset{}, err
	}
	elements := func(set nftables.Set) []nftables.SetElement {
		found, failure := conn.GetSetElements(&set)
		err = errors.Join(err, failure)
		return found
	}
	slots := map[slot]netip.AddrPort{}
	for _, element := range elements(backends) {
		slots[slot{frontendOf(element.Key), int(binary.NativeEndian.Uint32(element.Key[12:]))}] = addrPortOf(element.Val, element.Val[4:])
	}
	held := rules.Ruleset{Backends: map[rules.Frontend][]netip.AddrPort{}, Local: map[rules.Frontend]int{}, Affinity: map[rules.Frontend]time.Duration{}}
	for _, element := range elements(frontends) {
		frontend, s := frontendOf(element.Key), spreadOf(element.Val)
		for index := range s.count {
			if backend, there := slots[slot{frontend, index}]; there {
				held.Backends[frontend] = append(held.Backends[frontend], backend)
			}
		}
		if s.affinity > 0 {
			held.Affinity[frontend] = s.affinity
		}
	}
	for _, element := range elements(localFrontends) {
		held.Local[frontendOf(element.Key)] = spreadOf(element.Val).count
	}
	if err != nil {
		return rules.Ruleset{}, fmt.Errorf("reading the nftables table %s: %w", table.Name, err)
	}
	return held, nil
}

func frontendOf(key []byte) rules.Frontend {
	return rules.Frontend{AddrPort: addrPortOf(key, key[8:]), Protocol: rules.Protocol(key[4])}
}

func addrPortOf(address, port []byte) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(address)), binary.BigEndian.Uint16(port))
}
