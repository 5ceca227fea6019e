package network

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

func TestRangesAreReadOrRefusedWithTheReason(t *testing.T) {
	for _, c := range []struct{ pods, services, want string }{
		{"", "", "WHERRY_POD_RANGE=10.244.0.0/16 WHERRY_SERVICE_RANGE=10.96.0.0/16 <nil>"},
		{"100.64.0.0/12", "172.30.4.0/22", "WHERRY_POD_RANGE=100.64.0.0/12 WHERRY_SERVICE_RANGE=172.30.4.0/22 <nil>"},
		{"10.96.4.0/22", "", "overlaps"},
		{"10.1.2.3/16", "", "10.1.0.0/16, not 10.1.2.3/16"},
		{"", "10.1.0.0/24", "WHERRY_SERVICE_RANGE must be"},
		{"10.0.0.0/8", "", "WHERRY_POD_RANGE must be"},
		{"127.0.0.0/16", "", "must be"},
		{"224.0.0.0/16", "", "must be"},
		{"fd00::/16", "", "must be"},
		{"10.1.0.0", "", "must be"},
	} {
		settings := map[string]string{PodsSetting: c.pods, ServicesSetting: c.services}
		plan, err := Parse(func(name, fallback string) string { return cmp.Or(settings[name], fallback) })
		if got := fmt.Sprintf("%s %v", plan, err); !strings.Contains(got, c.want) {
			t.Errorf("%q and %q: got %s, want %s", c.pods, c.services, got, c.want)
		}
	}
}
