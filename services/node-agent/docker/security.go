package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"wherry.dev/wherry/services/node-agent/engine"
)

// guards are the ways in which an engine can confine a container.
type guards struct{ seccomp, seccompByDefault, appArmor, seLinux bool }

func guardsIn(options []string) guards {
	has := func(name string) bool {
		return slices.ContainsFunc(options, func(option string) bool { return strings.HasPrefix(option+",", "name="+name+",") })
	}
	return guards{has("seccomp"), has("seccomp") && !has("seccomp,profile=unconfined"), has("apparmor"), has("selinux")}
}

// guards asks the engine once, and only for a container that depends on the answer.
func (d *Driver) guards(ctx context.Context, asked engine.Security) (guards, error) {
	if known := d.knownGuards.Load(); known != nil {
		return *known, nil
	}
	if _, err := (guards{}).options(asked); err == nil {
		return guards{}, nil
	}
	info, err := d.api.Info(ctx)
	if err != nil {
		return guards{}, fmt.Errorf("asking the engine how it confines containers: %w", plain(err))
	}
	found := guardsIn(info.SecurityOptions)
	d.knownGuards.Store(&found)
	return found, nil
}

// options fails where the engine would accept an option and do nothing.
func (g guards) options(asked engine.Security) (options []string, err error) {
	if asked.NoNewPrivileges {
		options = append(options, "no-new-privileges")
	}
	switch profile := asked.Seccomp; {
	case profile.Off:
		options = append(options, "seccomp=unconfined")
	case profile.Own != "" && g.seccomp:
		options = append(options, "seccomp="+profile.Own)
	case profile.Required && !g.seccompByDefault:
		return nil, errors.New("Cannot enforce the seccompProfile: the Docker engine runs without seccomp")
	}
	switch profile := asked.AppArmor; {
	case profile.Off:
		options = append(options, "apparmor=unconfined")
	case profile.Required && !g.appArmor:
		return nil, errors.New("Cannot enforce AppArmor: AppArmor is not enabled on the host")
	case profile.Required:
		options = append(options, "apparmor="+cmp.Or(profile.Own, "docker-default"))
	}
	// A type names the policy that is to confine the container, unless it is the one that does not.
	label := asked.SELinux
	if label.Type != "" && label.Type != "spc_t" && !g.seLinux {
		return nil, fmt.Errorf("Cannot enforce the SELinux type %s: the Docker engine runs without SELinux", label.Type)
	}
	for _, part := range [][2]string{{"user", label.User}, {"role", label.Role}, {"type", label.Type}, {"level", label.Level}} {
		if part[1] != "" {
			options = append(options, "label="+part[0]+":"+part[1])
		}
	}
	return options, nil
}
