package doctor

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"wherry.dev/wherry/services/internal/network"
)

// widest leaves out the default route, and the halves with which a VPN overrides it.
const widest = 8

// hostNetwork is a range that the host reaches.
type hostNetwork struct {
	netip.Prefix
	// name reads like "the network of eth0".
	name string
}

func (v *visit) checkRanges(ctx context.Context) {
	plan, err := network.Parse(v.setting)
	if err != nil {
		v.find("ranges", Problem, "Correct the setting, or unset it.", "%v", err)
		return
	}
	// Only Linux has the file. Elsewhere the interfaces have to do.
	routes, _ := os.ReadFile("/proc/net/route")
	v.findings = append(v.findings, judgeRanges(plan, slices.Concat(dockerNetworks(ctx), interfaceNetworks(), parseRoutes(string(routes))))...)
}

func judgeRanges(plan network.Plan, networks []hostNetwork) (findings []Finding) {
	taken := append(slices.Clone(networks), hostNetwork{Prefix: plan.Pods}, hostNetwork{Prefix: plan.Services})
	for _, own := range []struct {
		what, setting string
		prefix        netip.Prefix
	}{{"pod", network.PodsSetting, plan.Pods}, {"Service", network.ServicesSetting, plan.Services}} {
		i := firstOverlap(networks, own.prefix)
		if i < 0 {
			findings = append(findings, Finding{Check: "ranges", Level: OK, Message: fmt.Sprintf("the %s range %s is none of the host's networks", own.what, own.prefix)})
			continue
		}
		fix := "Set " + own.setting + " to a range that is not in use"
		if free, ok := freeRange(taken); ok {
			fix, taken = fmt.Sprintf("Set %s=%s", own.setting, free), append(taken, hostNetwork{Prefix: free})
		}
		findings = append(findings, Finding{"ranges", Problem,
			fmt.Sprintf("the %s range %s overlaps %s, %s, so pods cannot reach what is there", own.what, own.prefix, networks[i].Prefix, networks[i].name),
			fix + " in .env. A cluster that exists needs `make clean` first, which removes its data."})
	}
	return findings
}

func firstOverlap(networks []hostNetwork, prefix netip.Prefix) int {
	return slices.IndexFunc(networks, func(n hostNetwork) bool { return n.Bits() >= widest && n.Overlaps(prefix) })
}

// freeRange stays clear of 172.16.0.0/12 and 192.168.0.0/16, where Docker makes new networks.
func freeRange(taken []hostNetwork) (netip.Prefix, bool) {
	for _, block := range []struct{ first, from, to byte }{{10, 200, 255}, {100, 64, 128}} {
		for second := block.from; second < block.to; second++ {
			if candidate := netip.PrefixFrom(netip.AddrFrom4([4]byte{block.first, second}), 16); firstOverlap(taken, candidate) < 0 {
				return candidate, true
			}
		}
	}
	return netip.Prefix{}, false
}

// dockerNetworks returns none if the engine does not answer, which has been reported.
func dockerNetworks(ctx context.Context) (networks []hostNetwork) {
	ids, _ := docker(ctx, "network", "ls", "--quiet")
	described, _ := docker(ctx, append([]string{"network", "inspect", "--format", "{{range .IPAM.Config}}{{.Subnet}} {{$.Name}}\n{{end}}"}, strings.Fields(ids)...)...)
	for line := range strings.Lines(described) {
		subnet, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if prefix, err := netip.ParsePrefix(subnet); err == nil {
			networks = append(networks, hostNetwork{prefix, "the Docker network " + name})
		}
	}
	return networks
}

func interfaceNetworks() (networks []hostNetwork) {
	links, _ := net.Interfaces()
	for _, link := range links {
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				networks = append(networks, hostNetwork{prefix.Masked(), "the network of " + link.Name})
			}
		}
	}
	return networks
}

// parseRoutes reads /proc/net/route, whose addresses are numbers in the machine's byte order.
func parseRoutes(table string) (networks []hostNetwork) {
	for line := range strings.Lines(table) {
		var link, other string
		var destination, mask uint32
		if _, err := fmt.Sscanf(line, "%s %x %s %s %s %s %s %x", &link, &destination, &other, &other, &other, &other, &other, &mask); err == nil {
			address := netip.AddrFrom4([4]byte(binary.NativeEndian.AppendUint32(nil, destination)))
			networks = append(networks, hostNetwork{netip.PrefixFrom(address, bits.OnesCount32(mask)), "a route through " + link})
		}
	}
	return networks
}
