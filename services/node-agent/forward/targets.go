package forward

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
)

// aim writes where a claim's forwarder relays to.
func (k *Keeper) aim(c claim, nodes []netip.Addr) error {
	var text strings.Builder
	text.WriteString(ingressOptions[c.Ingress])
	for _, address := range nodes {
		fmt.Fprintln(&text, netip.AddrPortFrom(address, uint16(c.NodePort)))
	}
	file := k.Targets.Join(c.name()).Here
	if have, _ := os.ReadFile(file); string(have) == text.String() {
		return nil
	}
	if err := os.WriteFile(file+".next", []byte(text.String()), 0o644); err != nil {
		return err
	}
	return os.Rename(file+".next", file)
}

// sweep removes the files of the ports that nothing claims any more.
func (k *Keeper) sweep(claims []claim) error {
	claimed := map[string]bool{}
	for _, c := range claims {
		claimed[c.name()] = true
	}
	files, err := os.ReadDir(k.Targets.Here)
	for _, file := range files {
		if !claimed[file.Name()] {
			err = errors.Join(err, os.Remove(k.Targets.Join(file.Name()).Here))
		}
	}
	return err
}
