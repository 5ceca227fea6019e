package main

import (
	"path/filepath"
	"testing"

	"wherry.dev/wherry/services/internal/pki"
)

func TestThePublicHostIsANameOrAnAddress(t *testing.T) {
	for text, want := range map[string]string{
		"Wherry.Example.com": "wherry.example.com", "box": "box", "192.0.2.10": "192.0.2.10",
		"https://box": "", "box:6443": "", "0.0.0.0": "", "192.0.2.300": "", "2001:db8::1": "", "*.example.com": "", "a b": "",
	} {
		if got, err := parsePublicHost(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestTheGatewaysCertificateFollowsThePublicHost(t *testing.T) {
	c := initialized(t)
	before := files(t, c)
	for _, c.public = range []string{"wherry.example.com", "192.0.2.10", "localhost", ""} {
		must(t, c.initialize())
		own, err := pki.Load(filepath.Join(c.volumes, "gateway"))
		must(t, err)
		for _, host := range []string{"wherry.example.com", "192.0.2.10", "gateway"} {
			if err := own.Certificate().VerifyHostname(host); (err == nil) != (host == c.public || host == "gateway") {
				t.Errorf("with the public host %q, checking %s gives %v", c.public, host, err)
			}
		}
	}
	for path, content := range files(t, c) {
		if content != before[path] && path != "gateway/"+pki.CertFile {
			t.Errorf("%s has changed", path)
		}
	}
}
