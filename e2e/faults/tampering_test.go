package faults

import (
	"slices"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
	"wherry.dev/wherry/e2e/faults/history"
)

// The product has no switch that breaks it, so this breaks its database by hand.
func TestTheCheckerCatchesARealStoreAndFeedThatAreBroken(t *testing.T) {
	s := newStack(t)
	database, gateways := s.containers(postgres)[0], s.containers(gateway)
	run := s.startClients(1)
	own := "key LIKE '/registry/configmaps/" + s.Namespace + "/g%'"
	s.Until("the log has some length", func() error {
		return cluster.Has(s.sql(database, "SELECT count(*) > 100 FROM changes WHERE "+own), "t")
	})
	// A later write could mend the damage before anybody has read it.
	run.StopWriters()
	s.all("kill", gateways)
	// Objects go back to an earlier version, and the log gets holes.
	s.sql(database, `
		INSERT INTO objects SELECT DISTINCT ON (key) key, revision, origin, body FROM changes WHERE `+own+` ORDER BY key, revision
			ON CONFLICT (key) DO UPDATE SET revision = excluded.revision, body = excluded.body;
		DELETE FROM changes WHERE revision % 2 = 0 AND `+own)
	s.all("start", gateways)
	s.awaitAPI()
	run.Replay(t.Context())

	found := history.Check(run.finish(t.Context())).Violations
	for _, want := range []history.Kind{history.NotLinearizable, history.Incomplete} {
		if i := slices.IndexFunc(found, func(v history.Violation) bool { return v.Kind == want }); i < 0 {
			t.Errorf("want %q, got %v", want, found)
		} else {
			t.Log("caught, as it should be:", found[i])
		}
	}
}
