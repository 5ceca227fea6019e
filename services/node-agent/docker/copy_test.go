package docker

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
)

func TestACopyDiffersFromItsModelOnlyInWhatIsItsOwn(t *testing.T) {
	agent := func(network container.NetworkMode, volume string) *container.HostConfig {
		return &container.HostConfig{
			NetworkMode: network, PidMode: "host", CapAdd: []string{"SYS_ADMIN"}, SecurityOpt: []string{"apparmor=unconfined"},
			Binds: []string{"c_pulls:/pulls:rw", volume + "pods:/pods:rw"},
			Mounts: []mount.Mount{
				{Type: mount.TypeBind, Source: "/static-pods", Target: "/static", ReadOnly: true},
				{Type: mount.TypeVolume, Source: volume + "credentials", Target: "/run/wherry"},
			},
		}
	}
	model := container.InspectResponse{
		ContainerJSONBase: &container.ContainerJSONBase{Image: "sha256:1", HostConfig: agent("container:first", "c_node-1-")},
		Config: &container.Config{
			Image: "wherry:latest", Labels: labels{labelRole: roleAgent}, Env: []string{"WHERRY_NODE=node-1", "WHERRY_HOST_PORTS=on", "WHERRY_IMAGES=strict"},
		},
	}
	node := AddedNode{Name: "spare", Settings: map[string]map[string]string{roleAgent: {"WHERRY_NODE": "spare", "WHERRY_HOST_PORTS": ""}}}
	config, host := copyOf(model, node, "holder", map[string]string{"c_node-1-pods": "spare_pods", "c_node-1-credentials": "spare_credentials"})
	if got, want := fmt.Sprint(config.Image, config.Env), "sha256:1[WHERRY_IMAGES=strict WHERRY_NODE=spare]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if want := agent("container:holder", "spare_"); !reflect.DeepEqual(host, want) {
		t.Errorf("got %+v, want %+v", host, want)
	}
}
