package cni

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/containernetworking/cni/libcni"

	"wherry.dev/wherry/services/node-agent/engine"
)

// attachment is all that is needed to undo an ADD. It is on disk, because a container's labels are
// fixed before the plugins have chosen its address.
type attachment struct {
	Sandbox string
	Pod     engine.PodID
	Range   netip.Prefix
	Config  json.RawMessage
	Address netip.Addr
}

func (a attachment) runtime(sandbox engine.Sandbox) *libcni.RuntimeConf {
	conf := &libcni.RuntimeConf{
		ContainerID: a.Sandbox, IfName: "eth0",
		Args: [][2]string{
			{"IgnoreUnknown", "1"}, {"K8S_POD_NAMESPACE", a.Pod.Namespace}, {"K8S_POD_NAME", a.Pod.Name},
			{"K8S_POD_UID", string(a.Pod.UID)}, {"K8S_POD_INFRA_CONTAINER_ID", a.Sandbox},
		},
		CapabilityArgs: map[string]any{"ipRanges": [][]map[string]netip.Prefix{{{"subnet": a.Range}}}},
	}
	if sandbox.Running {
		conf.NetNS = fmt.Sprintf("/proc/%d/ns/net", sandbox.PID)
	}
	return conf
}

func (n *Network) file(sandbox string) string {
	return filepath.Join(n.State, "attachments", sandbox+".json")
}

func (n *Network) save(a attachment) error {
	file := n.file(a.Sandbox)
	text, err := json.Marshal(a)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(file), 0o700)
	}
	if err == nil {
		err = os.WriteFile(file+".new", text, 0o600)
	}
	if err == nil {
		err = os.Rename(file+".new", file)
	}
	return err
}

// attachment counts a file that a power cut has emptied as one whose ADD failed.
func (n *Network) attachment(sandbox string) (a attachment, found bool) {
	text, err := os.ReadFile(n.file(sandbox))
	if json.Unmarshal(text, &a) != nil {
		a = attachment{}
	}
	return a, err == nil
}

func (n *Network) forget(sandbox string) error { return os.RemoveAll(n.file(sandbox)) }

func (n *Network) attached() (sandboxes []string) {
	files, _ := filepath.Glob(n.file("*"))
	for _, file := range files {
		sandboxes = append(sandboxes, strings.TrimSuffix(filepath.Base(file), ".json"))
	}
	return sandboxes
}
