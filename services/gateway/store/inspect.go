package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Entry is a key as it is stored.
type Entry struct {
	Key      string `json:"key"`
	Revision int64  `json:"revision"`
	Bytes    int64  `json:"bytes"`
}

// Keys returns, in order, up to limit of the keys that start with prefix and come after another.
func (s *Store) Keys(ctx context.Context, prefix, after string, limit int64) (entries []Entry, err error) {
	if checkText(prefix) != nil || checkText(after) != nil {
		return nil, nil
	}
	err = s.snapshot(ctx, func(ctx context.Context, tx pgx.Tx, _ Head) error {
		rows, _ := tx.Query(ctx, `
			SELECT key, revision, octet_length(body) FROM objects
			WHERE key >= $1 AND key < $2 AND key > $3 ORDER BY key LIMIT $4`, prefix, PrefixEnd(prefix), after, limit)
		entries, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Entry])
		return err
	})
	return entries, err
}

// Stats says how much the store holds.
type Stats struct {
	Revision int64 `json:"revision"`
	// Floor is the revision after which the log starts.
	Floor         int64   `json:"floor"`
	Changes       int64   `json:"changes"`
	LogBytes      int64   `json:"logBytes"`
	DatabaseBytes int64   `json:"databaseBytes"`
	Resources     []Usage `json:"resources"`
}

// Usage is what the keys with one second path segment hold.
type Usage struct {
	Resource string `json:"resource"`
	Objects  int64  `json:"objects"`
	Bytes    int64  `json:"bytes"`
}

// Stats counts everything, so it takes as long as the store is large.
func (s *Store) Stats(ctx context.Context) (stats Stats, err error) {
	err = s.snapshot(ctx, func(ctx context.Context, tx pgx.Tx, head Head) error {
		stats.Revision, stats.Floor = head.Revision, head.Floor
		err := tx.QueryRow(ctx, `SELECT (SELECT count(*) FROM changes),
			(SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree('changes')), pg_database_size(current_database())`).
			Scan(&stats.Changes, &stats.LogBytes, &stats.DatabaseBytes)
		if err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `SELECT split_part(key, '/', 3), count(*), sum(octet_length(body)) FROM objects GROUP BY 1 ORDER BY 1`)
		stats.Resources, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Usage])
		return err
	})
	return stats, err
}

// Compact removes from the log every transaction that began at or before a revision. Objects stay.
func (s *Store) Compact(ctx context.Context, through int64) error {
	ctx, cancel := s.lookout.bound(ctx)
	defer cancel()
	_, err := s.pool.Exec(ctx, `
		UPDATE head SET floor = greatest(floor, cut.last), brief_floor = greatest(brief_floor, cut.last)
		FROM (SELECT greatest(max(revision), $1) AS last FROM changes WHERE revision > $1 AND revision < $1 + $2::bigint AND txn <= $1) AS cut
		WHERE $1 <= head.revision`, through, MaxWrites)
	if err == nil {
		// Nobody reads below the floor, so commits need not wait for this.
		_, err = s.pool.Exec(ctx, `DELETE FROM changes WHERE revision <= (SELECT floor FROM head)`)
	}
	if err != nil {
		return unavailable(err)
	}
	return nil
}

// Get reads one key from the database.
func (s *Store) Get(ctx context.Context, key string) (record Record, found bool, err error) {
	if checkText(key) != nil {
		return Record{}, false, nil
	}
	records, _, err := s.between(ctx, key, key+"\x01")
	if len(records) == 0 {
		return Record{}, false, err
	}
	return records[0], true, err
}
