package main

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wherry.dev/wherry/services/internal/network"
)

func TestAClusterKeepsTheRangesThatItWasMadeWith(t *testing.T) {
	other := network.Plan{Pods: netip.MustParsePrefix("10.200.0.0/16"), Services: network.Default.Services}
	for _, c := range []struct {
		file, content string
		made, next    network.Plan
	}{
		{made: other, next: network.Default},
		{made: network.Default, next: other},
		{file: "ca.crt", content: "from before the setting", made: network.Default, next: other},
	} {
		own := cluster{volumes: t.TempDir(), unprivileged: owner{os.Getuid(), os.Getgid()}}
		folder := filepath.Join(own.volumes, "gateway")
		err := os.Mkdir(folder, 0o700)
		if err == nil && c.file != "" {
			err = os.WriteFile(filepath.Join(folder, c.file), []byte(c.content), 0o600)
		} else if err == nil {
			err = own.keepRanges(c.made)
		}
		if err != nil {
			t.Fatal(err)
		}
		if err := own.keepRanges(c.next); !strings.Contains(fmt.Sprint(err), "was made with "+c.made.String()) {
			t.Errorf("%+v: got %v", c, err)
		}
		if err := own.keepRanges(c.made); err != nil {
			t.Errorf("%+v: going back: %v", c, err)
		}
	}
}
