package testbed

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"k8s.io/client-go/rest"

	"wherry.dev/wherry/services/gateway/limits"
	"wherry.dev/wherry/services/gateway/membership"
	"wherry.dev/wherry/services/gateway/server"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/pki"
)

// Cluster is a database, a NATS server and credentials. It has no controller, scheduler or node.
type Cluster struct {
	Database string
	NATS     *NATS
	// Credentials is the gateways' folder, and Limits are those of the next to start.
	Credentials string
	Limits      limits.Limits

	t         testing.TB
	authority *pki.Authority
	token     string
}

// Server is the gateways' identity.
var Server = pki.Subject{Name: "gateway", Hosts: []string{"127.0.0.1"}}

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
	c := &Cluster{Database: Database(t), NATS: startNATS(t, password, issuer), Limits: limits.Default, t: t, authority: authority, token: rand.Text()}
	c.Credentials = c.Issue(Server)
	c.write(c.Credentials, map[string][]byte{
		"token": []byte(c.token), "postgres-password": nil, "nats-password": []byte(password),
		pki.CAKeyFile: authority.Key, "nats-issuer.seed": seed, "storage.key": []byte((rand.Text() + rand.Text())[:32]),
	})
	return c
}

func ownLoopback() string { return fmt.Sprintf("127.1.%d.%d", mathrand.N(256), 1+mathrand.N(254)) }

// Issue returns a new folder of credentials.
func (c *Cluster) Issue(subject pki.Subject) (dir string) {
	pair, err := c.authority.Issue(subject)
	Must(c.t, err)
	dir = c.t.TempDir()
	c.write(dir, map[string][]byte{pki.CAFile: c.authority.Cert, pki.CertFile: pair.Cert, pki.KeyFile: pair.Key})
	return dir
}

// Age replaces the certificate in a folder with the same one as it would be with a day left.
func (c *Cluster) Age(dir string) {
	own, err := pki.Load(dir)
	Must(c.t, err)
	signer, err := tls.X509KeyPair(c.authority.Cert, c.authority.Key)
	Must(c.t, err)
	cert := own.Certificate()
	earlier := 24*time.Hour - time.Until(cert.NotAfter)
	cert.NotBefore, cert.NotAfter = cert.NotBefore.Add(earlier), cert.NotAfter.Add(earlier)
	der, err := x509.CreateCertificate(rand.Reader, cert, signer.Leaf, cert.PublicKey, signer.PrivateKey)
	Must(c.t, err)
	c.write(dir, map[string][]byte{pki.CertFile: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})})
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
	// RPCAddress is where it serves gRPC, and AuditDir where its audit log is.
	RPCAddress, AuditDir string
}

// StartGateway starts one more gateway, and returns once it is ready.
func (c *Cluster) StartGateway() *Gateway {
	api, err := net.Listen("tcp", "127.0.0.1:0")
	Must(c.t, err)
	services, err := net.Listen("tcp", "127.0.0.1:0")
	Must(c.t, err)
	console, err := net.Listen("tcp", "127.0.0.1:0")
	Must(c.t, err)
	config := server.Config{
		Credentials: c.Credentials, DatabaseURL: c.Database, NATSURL: c.NATS.URL(),
		Nodes: []string{"node-1", "node-2"}, Limits: c.Limits, AuditDir: c.t.TempDir(), AuditBytes: 100 << 20, ConsoleAddress: console.Addr().String(),
		Public:    membership.Public{API: api.Addr().String(), Networks: netip.MustParsePrefix("10.243.0.0/16")},
		Retention: store.Retention{Age: time.Hour, BriefAge: time.Hour, Bytes: 1 << 30},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := server.Run(ctx, config, server.Listeners{API: api, RPC: services, Console: console}); err != nil {
			c.t.Errorf("the gateway failed: %v", err)
			_ = api.Close()
		}
	})
	g := &Gateway{
		Cluster: c, RPCAddress: services.Addr().String(), AuditDir: config.AuditDir, Stop: func() { cancel(); running.Wait() },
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
func (g *Gateway) Dial(as pki.Subject) *client.Client { return g.DialWith(g.Issue(as)) }

// DialWith is Dial with a folder of credentials.
func (g *Gateway) DialWith(credentials string) *client.Client {
	connection, err := client.Dial(client.Config{Gateway: g.RPCAddress, NATSURL: g.NATS.URL(), Credentials: credentials})
	Must(g.t, err)
	g.t.Cleanup(connection.Close)
	return connection
}
