package testbed

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/util/wait"
)

// NATS is a server that lets gateways in by password, and asks them about everybody else.
type NATS struct {
	t       testing.TB
	options natsserver.Options
	server  *natsserver.Server
}

func startNATS(t testing.TB, password, issuer string) *NATS {
	n := &NATS{t: t, options: natsserver.Options{
		// An address of its own keeps other tests' sockets off the port while the server is stopped.
		Host: ownLoopback(), Port: natsserver.RANDOM_PORT, NoLog: true, NoSigs: true,
		Users:       []*natsserver.User{{Username: "gateway", Password: password}},
		AuthCallout: &natsserver.AuthCallout{Issuer: issuer, Account: natsserver.DEFAULT_GLOBAL_ACCOUNT, AuthUsers: []string{"gateway"}},
	}}
	n.Start()
	address, _ := n.server.Addr().(*net.TCPAddr)
	n.options.Port = address.Port
	t.Cleanup(n.Stop)
	return n
}

// URL returns where the server listens, before a restart and after.
func (n *NATS) URL() string { return n.server.ClientURL() }

// Start starts a server that has been stopped.
func (n *NATS) Start() {
	server, err := natsserver.NewServer(n.options.Clone())
	Must(n.t, err)
	n.server = server
	server.Start()
	if !server.ReadyForConnections(time.Minute) {
		n.t.Fatal("NATS did not start")
	}
}

// Stop drops every connection and forgets everything.
func (n *NATS) Stop() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// Delivered returns how many messages this run of the server has sent to the readers of a view.
func (n *NATS) Delivered() (messages int64) {
	connections, err := n.server.Connz(&natsserver.ConnzOptions{Username: true})
	Must(n.t, err)
	for _, connection := range connections.Conns {
		if connection.AuthorizedUser != "gateway" {
			messages += connection.OutMsgs
		}
	}
	return messages
}

// AwaitGateway returns once a gateway is there to be asked about other clients.
func (n *NATS) AwaitGateway() {
	Must(n.t, wait.PollUntilContextTimeout(n.t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return n.server.GlobalAccount().SubscriptionInterest("gateways.news"), nil
	}))
}

// Overhear subscribes to all the views, as only a gateway can.
func (n *NATS) Overhear() *nats.Subscription {
	n.AwaitGateway()
	conn, err := nats.Connect(n.URL(), nats.UserInfo("gateway", n.options.Users[0].Password), nats.Timeout(time.Minute))
	Must(n.t, err)
	n.t.Cleanup(conn.Close)
	subscription, err := conn.SubscribeSync("feed.>")
	Must(n.t, errors.Join(err, conn.Flush()))
	return subscription
}
