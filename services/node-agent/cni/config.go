package cni

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/containernetworking/cni/libcni"
)

// load reads the first configuration by name, as other runtimes do. It is read for each pod, so a
// mistake is mended without a restart.
func (n *Network) load() (*libcni.NetworkConfigList, error) {
	files, err := libcni.ConfFiles(n.Configs, []string{".conflist", ".conf", ".json"})
	if err != nil {
		return nil, fmt.Errorf("reading the folder WHERRY_CNI_CONFIG: %w", err)
	}
	if len(files) == 0 {
		return nil, errors.New("the folder WHERRY_CNI_CONFIG has no CNI configuration: add a .conflist file")
	}
	file := slices.Min(files)
	list, err := loadFile(file)
	if err != nil {
		return nil, fmt.Errorf("CNI configuration %s: %w", filepath.Base(file), err)
	}
	return list, nil
}

func loadFile(file string) (*libcni.NetworkConfigList, error) {
	if filepath.Ext(file) == ".conflist" {
		return libcni.NetworkConfFromFile(file)
	}
	plugin, err := libcni.ConfFromFile(file) //nolint:staticcheck // Nothing else reads this older form.
	if err != nil {
		return nil, err
	}
	return libcni.ConfListFromConf(plugin) //nolint:staticcheck // The same.
}

// inline returns a configuration as one document, although its plugins may have files of their own.
func inline(list *libcni.NetworkConfigList) (json.RawMessage, error) {
	whole := struct {
		Name    string            `json:"name"`
		Version string            `json:"cniVersion"`
		Plugins []json.RawMessage `json:"plugins"`
	}{Name: list.Name, Version: list.CNIVersion}
	for _, plugin := range list.Plugins {
		whole.Plugins = append(whole.Plugins, plugin.Bytes)
	}
	return json.Marshal(whole)
}
