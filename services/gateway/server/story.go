package server

import (
	"log/slog"
	"path"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

// tell logs what has been stored, but for heartbeats and Events, which would bury the rest.
func tell(changes []store.Change) {
	for _, change := range changes {
		resource, namespace, name := replica.SplitKey(change.Key)
		if name == "" || resource == kinds.Lease.Resource() || resource == kinds.Event.Resource() {
			continue
		}
		did := "updated "
		if change.Deleted {
			did = "deleted "
		} else if change.PrevRevision == 0 {
			did = "created "
		}
		slog.Info(did+path.Join(resource, namespace, name), "by", change.Actor, "revision", change.Revision, "cause", change.Cause)
	}
}
