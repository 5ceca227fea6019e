package network

import (
	"cmp"
	"fmt"
	"net/netip"

	"wherry.dev/wherry/services/internal/service"
)

// The settings of the ranges. Every service reads them, and they are fixed once a cluster has been made.
const (
	PodsSetting     = "WHERRY_POD_RANGE"
	ServicesSetting = "WHERRY_SERVICE_RANGE"
)

// HostsSetting is the range from which the hosts that join get their Docker networks. It may change.
const HostsSetting = "WHERRY_HOST_RANGE"

// HostRange reads HostsSetting.
func HostRange() (netip.Prefix, error) {
	return parseRange(HostsSetting, service.Setting(HostsSetting, "10.243.0.0/16"))
}

// The prefix lengths that a range may have. The longest gives four nodes their share.
const (
	shortestPrefix = 12
	longestPrefix  = 22
)

// Plan is a cluster's ranges.
type Plan struct{ Pods, Services netip.Prefix }

// Default is the plan of a cluster that has neither setting.
var Default = Plan{netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("10.96.0.0/16")}

var own, unusable = Parse(service.Setting)

// Check says what is wrong with this process' settings. Init asks, and no service starts until it has passed.
func Check() error { return unusable }

// Parse reads the settings. With an error it returns the default.
func Parse(setting func(name, fallback string) string) (Plan, error) {
	pods, podsErr := parseRange(PodsSetting, setting(PodsSetting, Default.Pods.String()))
	services, servicesErr := parseRange(ServicesSetting, setting(ServicesSetting, Default.Services.String()))
	if err := cmp.Or(podsErr, servicesErr); err != nil {
		return Default, err
	}
	if pods.Overlaps(services) {
		return Default, fmt.Errorf("%s, %s, overlaps %s, %s", PodsSetting, pods, ServicesSetting, services)
	}
	return Plan{pods, services}, nil
}

func parseRange(name, text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	first := prefix.Masked().Addr()
	switch {
	case err != nil || !first.Is4() || !first.IsGlobalUnicast() || prefix.Bits() < shortestPrefix || prefix.Bits() > longestPrefix:
		return prefix, fmt.Errorf("%s must be a range of ordinary IPv4 addresses from /%d to /%d, such as 10.200.0.0/16, not %q", name, shortestPrefix, longestPrefix, text)
	case prefix.Addr() != first:
		return prefix, fmt.Errorf("%s must name the start of its range: %s, not %s", name, prefix.Masked(), text)
	}
	return prefix, nil
}

// String returns the settings that make the plan.
func (p Plan) String() string {
	return fmt.Sprintf("%s=%s %s=%s", PodsSetting, p.Pods, ServicesSetting, p.Services)
}

func nth(prefix netip.Prefix, n byte) netip.Addr {
	address := prefix.Addr().As4()
	address[3] = n
	return netip.AddrFrom4(address)
}
