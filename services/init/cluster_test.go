package main

import (
	"crypto/x509"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"
	"k8s.io/client-go/tools/clientcmd"

	"wherry.dev/wherry/services/internal/pki"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func initialized(t *testing.T) cluster {
	t.Helper()
	me, dir := owner{os.Getuid(), os.Getgid()}, t.TempDir()
	c := cluster{
		name: "wherry", nodes: []string{"a"}, server: "https://127.0.0.1:6443", volumes: dir,
		root: me, unprivileged: me, admin: folder{filepath.Join(dir, "admin"), me}, adminOnHost: ".wherry",
	}
	for name := range strings.FieldsSeq("admin audit postgres nats gateway controller scheduler a-agent a-proxy") {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o755))
	}
	must(t, c.initialize())
	return c
}

// files returns everything that init wrote, and fails if any of it is not private.
func files(t *testing.T, c cluster) map[string]string {
	t.Helper()
	all := map[string]string{}
	tree := os.DirFS(c.volumes)
	must(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		if path != "." && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s, want it private", path, info.Mode())
		}
		if !entry.IsDir() {
			content, err := fs.ReadFile(tree, path)
			must(t, err)
			all[path] = string(content)
		}
		return nil
	}))
	return all
}

func TestSecondRunChangesNothing(t *testing.T) {
	c := initialized(t)
	before := files(t, c)
	must(t, c.initialize())
	if diff := cmp.Diff(before, files(t, c)); diff != "" {
		t.Error(diff)
	}
}

func TestClustersShareNothing(t *testing.T) {
	one, other := files(t, initialized(t)), files(t, initialized(t))
	for name, content := range one {
		if other[name] == content {
			t.Errorf("two clusters have the same %s", name)
		}
	}
}

func TestGatewayTrustsEachService(t *testing.T) {
	c := initialized(t)
	serving, err := pki.Load(filepath.Join(c.volumes, "gateway"))
	must(t, err)
	for service, name := range map[string]string{
		"controller": "system:kube-controller-manager", "scheduler": "system:kube-scheduler",
		"a-agent": "system:node:a", "a-proxy": "system:proxy:a",
	} {
		client, err := pki.Load(filepath.Join(c.volumes, service))
		must(t, err)
		leaf := client.Certificate()
		_, err = leaf.Verify(x509.VerifyOptions{Roots: serving.ServerTLS().ClientCAs, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		if err != nil || leaf.Subject.CommonName != name {
			t.Errorf("%s is %s (%v), want %s", service, leaf.Subject, err, name)
		}
		_, err = serving.Certificate().Verify(x509.VerifyOptions{Roots: client.ClientTLS().RootCAs, DNSName: "gateway"})
		must(t, err)
	}
}

func TestNATSReadsItsConfiguration(t *testing.T) {
	c := initialized(t)
	options, err := server.ProcessConfigFile(filepath.Join(c.volumes, "nats", "nats.conf"))
	must(t, err)
	if len(options.Users) != 1 || options.Users[0].Password != files(t, c)["gateway/nats-password"] || options.AuthCallout == nil {
		t.Errorf("users %+v and callout %+v, want the gateway's password and a callout", options.Users, options.AuthCallout)
	}
}

func TestKubeconfigFollowsThePortAndKeepsEdits(t *testing.T) {
	c := initialized(t)
	path := filepath.Join(c.admin.path, "kubeconfig")
	config, err := clientcmd.LoadFromFile(path)
	must(t, err)
	config.Contexts["wherry"].Namespace = "team"
	must(t, clientcmd.WriteToFile(*config, path))

	c.server = "https://127.0.0.1:7000"
	must(t, c.initialize())
	config, err = clientcmd.LoadFromFile(path)
	must(t, err)
	if got := config.Clusters["wherry"].Server + " " + config.Contexts["wherry"].Namespace; got != c.server+" team" {
		t.Errorf("server and namespace are %q", got)
	}
}

func TestInterruptedRunIsCompleted(t *testing.T) {
	c := initialized(t)
	dir := filepath.Join(c.volumes, "scheduler")
	must(t, os.Remove(filepath.Join(dir, pki.CertFile)))
	must(t, c.initialize())
	_, err := pki.Load(dir)
	must(t, err)
}

func TestRefusals(t *testing.T) {
	for want, spoil := range map[string]func(*cluster){
		"set WHERRY_DIR": func(c *cluster) { c.name = "second" },
		"restore the volume gateway-credentials": func(c *cluster) {
			dir := filepath.Join(c.volumes, "gateway")
			must(t, os.RemoveAll(dir))
			must(t, os.Mkdir(dir, 0o700))
		},
	} {
		c := initialized(t)
		before := files(t, c)["admin/kubeconfig"]
		spoil(&c)
		if err := c.initialize(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
		if files(t, c)["admin/kubeconfig"] != before {
			t.Errorf("%s: the kubeconfig was replaced", want)
		}
	}
}

func TestARotationChangesOnlyItsOwnFiles(t *testing.T) {
	for secret, want := range map[string][]string{
		"token":       {"admin/curlrc", "admin/kubeconfig", "admin/token", "gateway/token"},
		"storage-key": {"gateway/storage.key"},
	} {
		c := initialized(t)
		before := files(t, c)
		must(t, c.rotate(secret))
		must(t, c.initialize())
		after := files(t, c)
		var changed []string
		for _, name := range slices.Sorted(maps.Keys(after)) {
			if after[name] != before[name] {
				changed = append(changed, name)
			}
		}
		if !slices.Equal(changed, want) || !strings.HasSuffix(after["gateway/storage.key"], before["gateway/storage.key"]) || after["admin/token"] != after["gateway/token"] {
			t.Errorf("rotating %s changed %q, want %q, with the older storage key kept and one token", secret, changed, want)
		}
	}
}

func TestACertificateThatExpiredWhileTheClusterWasDownIsRenewed(t *testing.T) {
	c := initialized(t)
	s, err := c.originals()
	must(t, err)
	f := c.folder("scheduler", c.unprivileged)
	own, err := pki.Load(f.path)
	must(t, err)
	expired, err := s.authority.Renew(own.Certificate(), -time.Minute)
	must(t, errors.Join(err, f.write(pki.CertFile, expired), c.initialize()))
	own, err = pki.Load(f.path)
	must(t, err)
	if cert := own.Certificate(); time.Until(cert.NotAfter) < pki.Lifetime/2 || cert.Subject.CommonName != pki.Scheduler.Name {
		t.Errorf("the certificate is for %s until %s", cert.Subject, cert.NotAfter)
	}
}
