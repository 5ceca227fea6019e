package server

import (
	"context"

	"google.golang.org/grpc"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/aggregation"
	"wherry.dev/wherry/services/gateway/membership"
	"wherry.dev/wherry/services/gateway/questions"
	"wherry.dev/wherry/services/gateway/reach"
	"wherry.dev/wherry/services/gateway/rest"
	"wherry.dev/wherry/services/gateway/rpc"
	"wherry.dev/wherry/services/gateway/streams"
	"wherry.dev/wherry/services/gateway/webhook"
)

// outward is the parts by which a gateway reaches nodes, pods and other servers.
type outward struct {
	streams    *streams.Hub
	desk       questions.Desk
	dialer     *reach.Dialer
	webhooks   *webhook.Caller
	aggregator *aggregation.Aggregator
}

func (g *gateway) connectOutward() {
	g.streams = streams.NewHub()
	g.dialer = &reach.Dialer{Replica: g.pipeline.Replica, Agents: g.streams}
	g.webhooks = &webhook.Caller{Dial: g.dialer.Dial}
	g.aggregator = &aggregation.Aggregator{Pipeline: g.pipeline, Dialer: g.dialer}
}

// prepareOutward needs the namespace kube-system.
func (g *gateway) prepareOutward(ctx context.Context) (err error) {
	if g.aggregator.Identity, err = aggregation.DeriveIdentity(g.secrets.authority.Pair); err != nil {
		return err
	}
	return g.aggregator.Ensure(ctx)
}

func (g *gateway) lend(api *rest.API) {
	api.Streams, api.Dialer, api.Aggregator = g.streams, g.dialer, g.aggregator
	api.Desk, api.Members = &g.desk, &membership.Members{
		Pipeline: g.pipeline, Authority: g.secrets.authority, Desk: &g.desk, Readiness: g.readiness, Connected: g.streams.Connected, Fixed: g.Nodes,
		Public: g.Public, Own: g.secrets.own,
	}
}

func (g *gateway) registerOutward(services *grpc.Server) {
	wherryv1.RegisterVitalsServiceServer(services, g.census)
	wherryv1.RegisterQuestionServiceServer(services, &g.desk)
	wherryv1.RegisterTokenServiceServer(services, &rpc.Tokens{Replica: g.pipeline.Replica, Issuer: g.tokens})
}

func (g *gateway) runOutward(ctx context.Context) { g.aggregator.Run(ctx) }
