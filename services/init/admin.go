package main

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"wherry.dev/wherry/services/internal/pki"
)

// The first line of curlrc says whose folder this is. `make clean` reads it too.
var curlrcHeading = regexp.MustCompile(`^# Wherry cluster (\S+):`)

// writeAdmin brings the administrator's files up to date with the cluster.
func (c cluster) writeAdmin(s secrets) error {
	if err := c.admin.claim(); err != nil {
		return fmt.Errorf("preparing %s: %w", c.adminOnHost, err)
	}
	previous, err := c.admin.read("curlrc")
	if err != nil {
		return err
	}
	if heading := curlrcHeading.FindSubmatch(previous); heading != nil && string(heading[1]) != c.name {
		return fmt.Errorf("%s holds the credentials of cluster %s: set WHERRY_DIR to another folder for cluster %s",
			c.adminOnHost, heading[1], c.name)
	}
	kubeconfig, err := c.kubeconfig(s)
	if err != nil {
		return fmt.Errorf("updating %s, which is made again if you remove it: %w", path.Join(c.adminOnHost, "kubeconfig"), err)
	}
	for name, content := range map[string][]byte{
		"kubeconfig": kubeconfig, "curlrc": c.curlrc(s), pki.CAFile: s.authority.Cert, "token": s.token,
	} {
		if kept, err := c.admin.read(name); err == nil && bytes.Equal(kept, content) {
			continue
		}
		if err := c.admin.write(name, content); err != nil {
			return err
		}
	}
	return nil
}

// kubeconfig keeps what the user has added to the file, such as a default namespace.
func (c cluster) kubeconfig(s secrets) ([]byte, error) {
	previous, err := c.admin.read("kubeconfig")
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.Load(previous)
	if err != nil {
		return nil, err
	}
	user := c.name + "-admin"
	config.Clusters[c.name] = &api.Cluster{Server: c.server, CertificateAuthorityData: s.authority.Cert}
	config.AuthInfos[user] = &api.AuthInfo{Token: string(s.token)}
	if config.Contexts[c.name] == nil {
		config.Contexts[c.name] = &api.Context{Cluster: c.name, AuthInfo: user}
	}
	if config.CurrentContext == "" {
		config.CurrentContext = c.name
	}
	return clientcmd.Write(*config)
}

var curlEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (c cluster) curlrc(s secrets) []byte {
	return fmt.Appendf(nil, `# Wherry cluster %s: give this file to curl with -K, from the checkout.
cacert = "%s"
header = "Authorization: Bearer %s"
noproxy = "127.0.0.1,localhost"
silent
show-error
fail-with-body
`, c.name, curlEscapes.Replace(path.Join(c.adminOnHost, pki.CAFile)), s.token)
}
