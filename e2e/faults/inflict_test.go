package faults

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"wherry.dev/wherry/e2e/cluster"
)

// diskMebibytes is the size of Postgres' tmpfs in compose.yaml, and so the most that is written to fill it.
const diskMebibytes = "384"

// inflict begins a fault, and returns the container that it hit and what ends it.
func (s stack) inflict(f fault) (container string, heal func()) {
	candidates := s.containers(f.victim)
	container = candidates[f.container%len(candidates)]
	switch {
	case f.action == kill:
		s.docker("kill", container)
		return container, func() { s.docker("start", container) }
	case f.action == pause && f.victim == gateway:
		// An engine that pauses a container while it starts a health check there waits for that, and never
		// gets to the unpause. The gateway is the one victim with a health check, and is a single process.
		s.docker("kill", "--signal", "STOP", container)
		return container, func() { s.docker("kill", "--signal", "CONT", container) }
	case f.action == pause:
		s.docker("pause", container)
		return container, func() { s.docker("unpause", container) }
	case f.action == wipe:
		return strings.Join(candidates, ", "), s.wipe(candidates)
	case f.action == fill:
		return container, s.fillDisk(container)
	case f.victim == agent:
		return container, s.isolateNode(container)
	}
	networks := s.networks(container)
	network := slices.Sorted(maps.Keys(networks))[f.network%len(networks)]
	s.docker("network", "disconnect", network, container)
	reconnect := []string{"network", "connect", network, container}
	for _, alias := range networks[network].Aliases {
		reconnect = append(reconnect, "--alias", alias)
	}
	return container + " from " + network, func() { s.docker(reconnect...) }
}

type attachment struct {
	Aliases   []string
	IPAddress string
}

func (s stack) networks(container string) (networks map[string]attachment) {
	s.Check(json.Unmarshal([]byte(s.inspect(container, "{{json .NetworkSettings.Networks}}")), &networks))
	return networks
}

// wipe removes containers with all that they hold, and returns what makes new ones.
func (s stack) wipe(containers []string) (heal func()) {
	services := strings.Fields(s.docker(append([]string{"inspect", "--format", `{{index .Config.Labels "com.docker.compose.service"}}`}, containers...)...))
	s.docker(append([]string{"rm", "--force", "--volumes"}, containers...)...)
	return func() { s.docker(append([]string{"compose", "up", "--detach", "--no-deps"}, services...)...) }
}

func (s stack) fillDisk(database string) (heal func()) {
	disk := s.containers("disk")[0]
	filled := cluster.Try(s.t, s.command("exec", disk, "specimen", "fill", "/disk/filler", diskMebibytes))
	s.Expect(filled.Output(), "no space left on device")
	return func() {
		s.docker("exec", disk, "specimen", "write", "/disk/filler", "")
		// Postgres stops if it cannot write its log, and the engine waits longer before each restart.
		cluster.Try(s.t, s.command("start", database))
	}
}

// isolateNode parts an agent from the control plane. It shares its network namespace with its node,
// whose pods must go on serving, so this is done with routes in there.
func (s stack) isolateNode(container string) (heal func()) {
	var addresses []string
	for _, peer := range s.containers(gateway, nats) {
		if address := s.networks(peer)[s.project+"_default"].IPAddress; address != "" {
			addresses = append(addresses, address)
		}
	}
	reroute := func(verb string) {
		s.docker(append([]string{"run", "--rm", "--label", s.label(), "--network", "container:" + container,
			"--user", "0", "--cap-add", "NET_ADMIN", "--entrypoint", "specimen", cluster.Image, verb}, addresses...)...)
	}
	reroute("cut")
	return func() { reroute("mend") }
}
