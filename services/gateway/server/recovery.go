package server

import (
	"cmp"
	"context"

	"wherry.dev/wherry/services/gateway/recovery"
)

func (g *gateway) prepareRecovery() {
	objects := g.pipeline.Replica
	lineage := &recovery.Lineage{Store: g.pipeline.Store, Authority: g.secrets.authority, Tokens: g.tokens}
	objects.Attach(lineage)
	g.recovery = &recovery.Recovery{Store: g.pipeline.Store, Lineage: lineage, Settle: func(ctx context.Context) error {
		// The backup may be an older release's.
		return cmp.Or(objects.Sync(ctx), lineage.Load(ctx), g.definitions.Refresh(ctx), g.keeper.UpdateRoles(ctx))
	}}
}
