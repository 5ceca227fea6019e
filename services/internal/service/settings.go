package service

import (
	"net/url"
	"regexp"
	"strings"
	"sync"
)

const hidden = "(hidden)"

var (
	// asked has the value that Setting last gave for each name.
	asked  sync.Map
	secret = regexp.MustCompile(`(^|_)(TOKEN|PASSWORD|SECRET|KEY)$`)
)

// Settings returns those that this process has read, defaults included, without their secrets.
func Settings() map[string]string {
	all := map[string]string{}
	for name, value := range asked.Range {
		all[name.(string)] = withoutSecrets(name.(string), value.(string))
	}
	return all
}

func withoutSecrets(name, value string) string {
	switch {
	case value == "", value == NoNATS:
	case secret.MatchString(name):
		return hidden
	case strings.HasSuffix(name, "_URL"):
		// A password can be in the user's part or the query, and anywhere in what is not one plain URL.
		address, err := url.Parse(value)
		if err != nil || address.Host == "" || strings.ContainsAny(value, " ,") || strings.Contains(address.Path, "@") {
			return hidden
		}
		return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
	}
	return strings.ToValidUTF8(value, "?")
}
