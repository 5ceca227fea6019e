package docker

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
)

func TestAContainerGetsItsConfinementOrAnError(t *testing.T) {
	const seccomp, all = "name=seccomp,profile=default", "name=seccomp,profile=builtin name=apparmor name=selinux"
	required := engine.Profile{Required: true}
	for _, c := range []struct {
		engine string
		asked  engine.Security
		want   string
	}{
		{"", engine.Security{NoNewPrivileges: true, Seccomp: engine.Profile{Off: true}}, "no-new-privileges seccomp=unconfined"},
		{seccomp, engine.Security{Seccomp: required}, ""},
		{"", engine.Security{Seccomp: engine.Profile{Required: true, Own: "{}"}}, "Cannot enforce the seccompProfile"},
		{"name=seccomp,profile=unconfined", engine.Security{Seccomp: required}, "Cannot enforce the seccompProfile"},
		{"name=seccomp,profile=unconfined", engine.Security{Seccomp: engine.Profile{Required: true, Own: "{}"}}, "seccomp={}"},
		{seccomp, engine.Security{AppArmor: required}, "Cannot enforce AppArmor"},
		{all, engine.Security{AppArmor: required}, "apparmor=docker-default"},
		{all, engine.Security{AppArmor: engine.Profile{Required: true, Own: "mine"}}, "apparmor=mine"},
		{seccomp, engine.Security{SELinux: corev1.SELinuxOptions{Type: "web_t"}}, "Cannot enforce the SELinux type web_t"},
		{seccomp, engine.Security{SELinux: corev1.SELinuxOptions{Level: "s0"}}, "label=level:s0"},
		{all, engine.Security{SELinux: corev1.SELinuxOptions{Type: "web_t", Level: "s0:c1,c2"}}, "label=type:web_t label=level:s0:c1,c2"},
	} {
		options, err := guardsIn(strings.Fields(c.engine)).options(c.asked)
		got := strings.Join(options, " ")
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ":")
		}
		if got != c.want {
			t.Errorf("%+v on %q: got %q, want %q", c.asked, c.engine, got, c.want)
		}
	}
}
