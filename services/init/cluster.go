package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nkeys"

	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/pki"
)

// cluster says whose credentials to make and where they go.
type cluster struct {
	name   string
	nodes  []string
	server string
	// public is the host by which other machines reach the API, if they do.
	public string
	// volumes has a directory for each service, named after it.
	volumes            string
	root, unprivileged owner
	admin              folder
	// adminOnHost is the path of admin as the user wrote it.
	adminOnHost string
}

// secrets are the originals, which the gateway's folder holds. Everything else derives from them.
type secrets struct {
	authority                                       *pki.Authority
	token, postgresPassword, natsPassword, natsSeed []byte
}

var gateway = pki.Subject{
	Name: "gateway",
	Hosts: []string{
		"gateway", "localhost", "127.0.0.1", "::1", network.API.String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
	},
}

func (c cluster) initialize() error {
	s, err := c.originals()
	if err != nil {
		return err
	}
	natsConfig, err := s.natsConfig()
	if err != nil {
		return err
	}
	if err := c.share("postgres", c.root, "postgres-password", s.postgresPassword); err != nil {
		return err
	}
	if err := c.share("nats", c.unprivileged, "nats.conf", natsConfig); err != nil {
		return err
	}
	if err := c.share("nats", c.unprivileged, "nats-cluster.conf", s.natsClusterConfig()); err != nil {
		return err
	}
	for _, id := range c.identities() {
		if err := c.share(id.service, id.owner, pki.CAFile, s.authority.Cert); err != nil {
			return err
		}
		if err := id.certify(c.folder(id.service, id.owner), s.authority); err != nil {
			return err
		}
	}
	if err := cmp.Or(c.writeAdmin(s), c.prepareAudit(), c.prepareStaticPods()); err != nil {
		return err
	}
	slog.Info("the credentials are in place", "cluster", c.name, "folder", c.adminOnHost)
	return nil
}

type identity struct {
	service string
	owner   owner
	subject pki.Subject
}

// certify also renews the certificate of a service that was not running when that was due, or whose hosts have changed.
func (id identity) certify(f folder, authority *pki.Authority) error {
	issue := func() (pki.Pair, error) { return authority.Issue(id.subject) }
	if err := f.pair(pki.CertFile, pki.KeyFile, issue); err != nil {
		return err
	}
	own, err := pki.Load(f.path)
	if err != nil || time.Now().Before(own.Due()) && serves(own.Certificate(), id.subject.Hosts) {
		return err
	}
	renewed, err := authority.Reissue(id.subject, own.Certificate())
	if err != nil {
		return err
	}
	return f.write(pki.CertFile, renewed)
}

// prepareAudit gives the gateway a place for its log, and the administrator's policy if there is one.
func (c cluster) prepareAudit() error {
	const name = "audit-policy.yaml"
	if err := c.folder("audit", c.unprivileged).claim(); err != nil {
		return fmt.Errorf("preparing the folder of the audit log: %w", err)
	}
	f := c.folder("gateway", c.unprivileged)
	policy, err := c.admin.read(name)
	if err == nil && policy == nil {
		return os.RemoveAll(filepath.Join(f.path, name))
	}
	if err != nil {
		return err
	}
	return f.write(name, policy)
}

func (c cluster) identities() []identity {
	api := gateway
	if c.public != "" && !slices.Contains(api.Hosts, c.public) {
		api.Hosts = append(slices.Clip(api.Hosts), c.public)
	}
	all := []identity{
		{"gateway", c.unprivileged, api},
		{"controller", c.unprivileged, pki.Controller},
		{"scheduler", c.unprivileged, pki.Scheduler},
	}
	for _, node := range c.nodes {
		all = append(all, identity{node + "-agent", c.root, pki.Agent(node)}, identity{node + "-proxy", c.root, pki.Proxy(node)})
	}
	return all
}

func (c cluster) folder(service string, o owner) folder {
	return folder{filepath.Join(c.volumes, service), o}
}

func (c cluster) share(service string, o owner, name string, content []byte) error {
	f := c.folder(service, o)
	if err := f.claim(); err != nil {
		return fmt.Errorf("preparing the credentials of %s, whose volume init must mount: %w", service, err)
	}
	return f.share(name, content)
}

func (c cluster) originals() (s secrets, err error) {
	f := c.folder("gateway", c.unprivileged)
	if err := f.claim(); err != nil {
		return s, fmt.Errorf("preparing the gateway's credentials: %w", err)
	}
	if err := f.pair(pki.CAFile, pki.CAKeyFile, newAuthority); err != nil {
		return s, err
	}
	if s.authority, err = pki.LoadAuthority(f.path); err != nil {
		return s, err
	}
	seed, err := newIssuerSeed()
	if err != nil {
		return s, fmt.Errorf("making the key that signs NATS permissions: %w", err)
	}
	storageKey := newStorageKey()
	for _, file := range []struct {
		name  string
		fresh []byte
		kept  *[]byte
	}{
		{"token", []byte(rand.Text()), &s.token},
		{"postgres-password", []byte(rand.Text()), &s.postgresPassword},
		{"nats-password", []byte(rand.Text()), &s.natsPassword},
		{"nats-issuer.seed", seed, &s.natsSeed},
		{"storage.key", storageKey, &storageKey},
	} {
		if *file.kept, err = f.secret(file.name, file.fresh); err != nil {
			return s, err
		}
	}
	return s, nil
}

func newAuthority() (pki.Pair, error) {
	authority, err := pki.NewAuthority()
	if err != nil {
		return pki.Pair{}, err
	}
	return authority.Pair, nil
}

func newIssuerSeed() ([]byte, error) {
	account, err := nkeys.CreateAccount()
	if err != nil {
		return nil, err
	}
	return account.Seed()
}

// natsConfig lets only the gateway in by password. NATS asks the gateway about everybody else.
func (s secrets) natsConfig() ([]byte, error) {
	account, err := nkeys.FromSeed(s.natsSeed)
	if err != nil {
		return nil, fmt.Errorf("reading nats-issuer.seed: %w", err)
	}
	issuer, err := account.PublicKey()
	if err != nil {
		return nil, fmt.Errorf("reading nats-issuer.seed: %w", err)
	}
	return fmt.Appendf(nil, `authorization {
  users: [{user: gateway, password: %q}]
  auth_callout {
    issuer: %q
    auth_users: [gateway]
  }
}
`, s.natsPassword, issuer), nil
}
