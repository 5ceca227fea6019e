package doctor

import (
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
)

func (v *visit) checkPorts() {
	api, host, plain, secure := "127.0.0.1", "127.0.0.1", "8880", "8843"
	// compose.prod.yaml needs this setting, and has other defaults.
	if v.settings["WHERRY_PUBLIC_HOST"] != "" {
		api, host, plain, secure = v.setting("WHERRY_API_LISTEN", "0.0.0.0"), "0.0.0.0", "80", "443"
		if !v.checkAddress(api, "WHERRY_API_LISTEN") {
			return
		}
		v.checkPort("other hosts", api, "WHERRY_GRPC_PORT", "7443", Problem)
	}
	host = v.setting("WHERRY_HOST_ADDRESS", host)
	v.checkPort("the API", api, "WHERRY_API_PORT", "6443", Problem)
	// With an API port of its own and none for the console, a cluster takes any that is free.
	if v.settings["WHERRY_CONSOLE_PORT"] != "" || v.settings["WHERRY_API_PORT"] == "" {
		v.checkPort("the console", "127.0.0.1", "WHERRY_CONSOLE_PORT", "6080", Problem)
	}
	if !v.checkAddress(host, "WHERRY_HOST_ADDRESS") {
		return
	}
	// The cluster opens these only once an Ingress needs them.
	v.checkPort("Ingress", host, "WHERRY_INGRESS_HTTP_PORT", plain, Warning)
	v.checkPort("Ingress with TLS", host, "WHERRY_INGRESS_HTTPS_PORT", secure, Warning)
}

func (v *visit) checkAddress(host, setting string) (own bool) {
	if own = net.ParseIP(host) != nil && canListen(host, "0") == nil; !own {
		v.find("ports", Problem, "Set "+setting+" to one that is, such as 127.0.0.1.", "%q is not an address of this host", host)
	}
	return own
}

func (v *visit) checkPort(user, host, setting, fallback string, level Level) {
	port := v.setting(setting, fallback)
	address := net.JoinHostPort(host, port)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		v.find("ports", Problem, "Set "+setting+" to a port from 1 to 65535.", "%q cannot be the port of %s", port, user)
		return
	}
	if v.publishes(port) {
		v.find("ports", OK, "", "cluster %s has %s for %s", v.project(), address, user)
		return
	}
	switch err := canListen(host, port); {
	case err == nil:
		v.find("ports", OK, "", "%s is free for %s", address, user)
	case errors.Is(err, os.ErrPermission):
		v.find("ports", Skipped, "Run this as root.", "only root can tell whether %s is free for %s", address, user)
	default:
		v.find("ports", level, "Stop what listens there, or set "+setting+" to a free port.", "%s, for %s, is taken", address, user)
	}
}

func (v *visit) publishes(port string) bool { return strings.Contains(v.published, ":"+port+"->") }

func canListen(host, port string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	return listener.Close()
}
