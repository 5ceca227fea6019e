package docker

import (
	"maps"
	"slices"

	"github.com/docker/docker/api/types/container"
)

// guestVolumes has the driver's options for each.
var guestVolumes = map[string]map[string]string{
	"agent-credentials": nil, "proxy-credentials": nil, "pods": nil, "pulls": nil, "memory": {"type": "tmpfs", "device": "tmpfs"},
}

func (d *Driver) guestNetwork() string { return d.nameOn(d.config.Node, "network") }

// defineGuest says for a guest what compose.yaml says for the server's nodes, where the reasons are.
// Nothing in the holder's definition depends on the version of the services.
func (d *Driver) defineGuest(g Guest, role, image, holder string) (*container.Config, *container.HostConfig) {
	config := &container.Config{Image: image, Labels: d.stamp(role, labels{labelNode: d.config.Node})}
	for _, name := range slices.Sorted(maps.Keys(g.Settings[role])) {
		config.Env = append(config.Env, name+"="+g.Settings[role][name])
	}
	host := &container.HostConfig{
		NetworkMode: container.NetworkMode("container:" + holder), RestartPolicy: container.RestartPolicy{Name: container.RestartPolicyUnlessStopped},
		SecurityOpt: []string{"no-new-privileges=true"}, LogConfig: rotatedLog,
	}
	volume := func(part, at string) string { return d.nameOn(d.config.Node, part) + ":" + at }
	shared := []string{g.Socket + ":/var/run/docker.sock", volume("memory", "/var/lib/wherry-memory")}
	switch role {
	case roleHolder:
		config.Image, config.Cmd, config.Hostname, config.StopTimeout = d.config.AnchorImage, []string{"hold"}, d.config.Node, new(60)
		host.NetworkMode, host.ExtraHosts, host.Binds = container.NetworkMode(d.guestNetwork()), []string{"gateway:" + g.Gateway.String()}, shared
		host.Sysctls = map[string]string{"net.ipv4.ip_forward": "1", "net.ipv4.conf.all.rp_filter": "1", "net.ipv4.conf.default.rp_filter": "1"}
	case roleAgent:
		config.Cmd, config.Labels[labelImage] = []string{"node-agent"}, g.Image
		host.PidMode, host.CgroupnsMode, host.CapAdd = "host", container.CgroupnsModeHost, []string{"NET_ADMIN", "SYS_ADMIN", "SYS_PTRACE"}
		host.SecurityOpt = append(host.SecurityOpt, "apparmor=unconfined")
		host.Binds = slices.Concat(shared, []string{
			"/sys/fs/cgroup:/host/cgroup:ro", "/etc/wherry/static-pods:/etc/wherry/static-pods:ro",
			volume("agent-credentials", "/run/wherry"), volume("pods", "/var/lib/wherry"), volume("pulls", "/var/lib/wherry-pulls"),
		})
	case roleProxy:
		config.Cmd, config.Labels[labelImage] = []string{"proxy"}, g.Image
		host.CapAdd, host.ReadonlyRootfs, host.Binds = []string{"NET_ADMIN"}, true, []string{volume("proxy-credentials", "/run/wherry")}
	}
	return config, host
}
