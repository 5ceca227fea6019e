package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Arrival says when a node had acted on the changes in (Since, Revision].
type Arrival struct {
	Node            string
	Since, Revision int64
	Time            time.Time
}

// AddArrivals stores arrivals beside the log, which they leave with. They take no revision, wake no
// watcher, and do not wait for the disk.
func (s *Store) AddArrivals(ctx context.Context, arrivals []Arrival) error {
	ctx, cancel := s.lookout.bound(ctx)
	defer cancel()
	// A batch is one transaction.
	batch := &pgx.Batch{}
	batch.Queue(`SELECT set_config('synchronous_commit', 'off', true)`)
	for _, a := range arrivals {
		batch.Queue(`INSERT INTO arrivals (node, since, revision, time) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, a.Node, a.Since, a.Revision, a.Time)
	}
	if err := s.pool.SendBatch(ctx, batch).Close(); err != nil {
		return unavailable(err)
	}
	return nil
}

// Arrivals returns, for each of some revisions, every node's earliest arrival that covers it, with
// that revision as its own. They are in the order of revisions and then nodes.
func (s *Store) Arrivals(ctx context.Context, revisions []int64) (arrivals []Arrival, err error) {
	err = s.search(ctx, func(ctx context.Context, tx pgx.Tx, _ Head) error {
		rows, _ := tx.Query(ctx, `
			SELECT node, min(since), asked, min(time) FROM arrivals JOIN unnest($1::bigint[]) AS asked ON since < asked AND asked <= revision
			WHERE revision >= (SELECT min(r) FROM unnest($1) AS r) AND since < (SELECT max(r) FROM unnest($1) AS r)
			GROUP BY asked, node ORDER BY asked, node`, revisions)
		arrivals, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Arrival])
		return err
	})
	return arrivals, err
}
