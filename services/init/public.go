package main

import (
	"crypto/x509"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// parsePublicHost returns the setting as a certificate has it.
func parsePublicHost(text string) (string, error) {
	address, err := netip.ParseAddr(text)
	switch name := strings.ToLower(text); {
	case err == nil && address.Is4() && !address.IsUnspecified(), text == "":
		return text, nil
	// A name does not end in a number, so that is a mistyped address.
	case err != nil && len(validation.IsDNS1123Subdomain(name)) == 0 && strings.Trim(name[strings.LastIndex(name, ".")+1:], "0123456789") != "":
		return name, nil
	}
	return "", fmt.Errorf("WHERRY_PUBLIC_HOST must be the DNS name or IPv4 address at which other machines reach this one, with no scheme or port, not %q", text)
}

// serves reports whether a certificate is for exactly these hosts.
func serves(cert *x509.Certificate, hosts []string) bool {
	named := slices.Clone(cert.DNSNames)
	for _, address := range cert.IPAddresses {
		named = append(named, address.String())
	}
	return slices.Equal(slices.Sorted(slices.Values(named)), slices.Sorted(slices.Values(hosts)))
}
