package testbed

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"k8s.io/client-go/rest"

	"wherry.dev/wherry/services/gateway/server"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/pki"
)

// Cluster is a database, a NATS server and credentials. It has no controller, scheduler or node.
type Cluster struct {
	Database string
	NATS     *NATS

	t           testing.TB
	authority   *pki.Authority
	token       string
	credentials string
}

// NewCluster returns a cluster that has no gateway yet.
func NewCluster(t testing.TB) *Cluster {
	authority, err := pki.NewAuthority()
	Must(t, err)
	account, err := nkeys.CreateAccount()
	Must(t, err)
	seed, err := account.Seed()
	Must(t, err)
	issuer, err := account.PublicKey()
	Must(t, err)

	password := rand.Text()
	c := &Cluster{Database: Database(t), NATS: startNATS(t, password, issuer), t: t, authority: authority, token: rand.Text()}
	c.credentials = c.issue(pki.Subject{Name: "gateway", Hosts: []string{"127.0.0.1"}})
	c.write(c.credentials, map[string][]byte{
		"token": []byte(c.token), "postgres-password": nil, "nats-password": []byte(password),
		pki.CAKeyFile: authority.Key, "nats-issuer.seed": seed, "storage.key": []byte((rand.Text() + rand.Text())[:32]),
	})
	return c
}

func ownLoopback() string { return fmt.Sprintf("127.1.%d.%d", mathrand.N(256), 1+mathrand.N(254)) }

func (c *Cluster) issue(subject pki.Subject) (dir string) {
	pair, err := c.authority.Issue(subject)
	Must(c.t, err)
	dir = c.t.TempDir()
	c.write(dir, map[string][]byte{pki.CAFile: c.authority.Cert, pki.CertFile: pair.Cert, pki.KeyFile: pair.Key})
	return dir
}

func (c *Cluster) write(dir string, files map[string][]byte) {
	for name, content := range files {
		Must(c.t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
}

// Gateway is one running gateway.
type Gateway struct {
	*Cluster
	// Config is an administrator's, with no rate limit.
	Config *rest.Config
	// Stop shuts the gateway down, as the end of the test would.
	Stop func()

	rpcAddress string
}

// StartGateway starts one more gateway, and returns once it is ready.
func (c *Cluster) StartGateway() *Gateway {
	api, err := net.Listen("tcp", "127.0.0.1:0")
	Must(c.t, err)
	services, err := net.Listen("tcp", "127.0.0.1:0")
	Must(c.t, err)
	config := server.Config{
		Credentials: c.credentials, DatabaseURL: c.Database, NATSURL: c.NATS.URL(),
		Retention: store.Retention{Age: time.Hour, BriefAge: time.Hour, Bytes: 1 << 30},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := server.Run(ctx, config, api, services); err != nil {
			c.t.Errorf("the gateway failed: %v", err)
			_ = api.Close()
		}
	})
	g := &Gateway{
		Cluster: c, rpcAddress: services.Addr().String(), Stop: func() { cancel(); running.Wait() },
		Config: &rest.Config{
			Host: "https://" + api.Addr().String(), BearerToken: c.token, QPS: -1,
			TLSClientConfig: rest.TLSClientConfig{CAData: c.authority.Cert}, WarningHandler: rest.NoWarnings{},
		},
	}
	c.t.Cleanup(g.Stop)
	g.Get("/readyz").Want(200)
	return g
}

// Start returns the one gateway of a new cluster.
func Start(t testing.TB) *Gateway { return NewCluster(t).StartGateway() }

// Dial connects to the gateway as one of the cluster's services.
func (g *Gateway) Dial(as pki.Subject) *client.Client {
	connection, err := client.Dial(client.Config{Gateway: g.rpcAddress, NATSURL: g.NATS.URL(), Credentials: g.issue(as)})
	Must(g.t, err)
	g.t.Cleanup(connection.Close)
	return connection
}
