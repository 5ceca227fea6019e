package server

import (
	"context"

	"wherry.dev/wherry/services/gateway/rest"
	"wherry.dev/wherry/services/gateway/streams"
	"wherry.dev/wherry/services/gateway/webhook"
)

// outward is the parts by which a gateway reaches nodes, pods and other servers.
type outward struct {
	streams  *streams.Hub
	webhooks *webhook.Caller
}

func (g *gateway) connectOutward() {
	g.streams = streams.NewHub()
	g.webhooks = &webhook.Caller{}
}

func (g *gateway) lend(api *rest.API) { api.Streams = g.streams }

func (g *gateway) runOutward(ctx context.Context) { <-ctx.Done() }
