package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// restoreTimeout bounds how long a restore can hold up every other commit.
const restoreTimeout = 5 * time.Minute

// Restoration is what a restore puts in the store. Only a write's Key, Body and Encrypted count.
type Restoration struct {
	Writes []Write
	Claims []string
	// After is a revision that some client may have seen, and that must not be reused.
	After int64
}

// Restore shows decide every record under a prefix, and stores what it returns over them, with no
// other commit in between. That begins a new epoch, at the revision returned: the log starts there,
// and every object has a new revision, so that each cache reloads and each leader's term ends.
func (s *Store) Restore(ctx context.Context, prefix string, decide func(current []Record) (Restoration, error)) (revision int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
	defer cancel()
	tx, err := s.pool.Begin(ctx)
	if err != nil {
		return 0, unavailable(err)
	}
	defer func() { _ = tx.Rollback(ctx) }()
	current, err := s.holdStill(ctx, tx, prefix)
	if err != nil {
		return 0, unavailable(err)
	}
	restoration, err := decide(current)
	if err != nil {
		return 0, err
	}
	if err := restoration.check(); err != nil {
		return 0, err
	}
	if revision, err = s.overwrite(ctx, tx, restoration); err != nil {
		return 0, unavailable(err)
	}
	if err := tx.Commit(context.WithoutCancel(ctx)); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
	}
	return revision, nil
}

func (r Restoration) keys() (keys []string) {
	for _, write := range r.Writes {
		keys = append(keys, write.Key)
	}
	return keys
}

func (r Restoration) check() error {
	if err := checkNames(r.keys()); err != nil {
		return err
	}
	return checkNames(r.Claims)
}

func (s *Store) holdStill(ctx context.Context, tx pgx.Tx, prefix string) ([]Record, error) {
	if _, err := tx.Exec(ctx, `SELECT FROM head FOR UPDATE`); err != nil {
		return nil, err
	}
	rows, _ := tx.Query(ctx, `SELECT key, revision, origin, body FROM objects WHERE key >= $1 AND key < $2 ORDER BY key`, prefix, PrefixEnd(prefix))
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (r Record, err error) {
		if err = row.Scan(&r.Key, &r.Revision, &r.Origin, &r.Body); err == nil {
			r.Body, err = s.keys.open(r.Key, r.Body)
		}
		return r, err
	})
}

func (s *Store) overwrite(ctx context.Context, tx pgx.Tx, r Restoration) (revision int64, err error) {
	if revision, err = jumpPast(ctx, tx, r.After); err != nil {
		return 0, err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM objects WHERE key = ANY ($1)`, r.keys()); err != nil {
		return 0, err
	}
	kept, err := tx.Exec(ctx, `
		UPDATE objects SET revision = $1 + n, origin = 0
		FROM (SELECT key, row_number() OVER (ORDER BY revision) AS n FROM objects) AS numbered WHERE objects.key = numbered.key`, revision)
	if err != nil {
		return 0, err
	}
	revision += kept.RowsAffected()
	_, err = tx.CopyFrom(ctx, pgx.Identifier{"objects"}, []string{"key", "revision", "origin", "body"}, pgx.CopyFromSlice(len(r.Writes), func(i int) ([]any, error) {
		return []any{r.Writes[i].Key, revision + 1 + int64(i), 0, s.keys.seal(r.Writes[i])}, nil
	}))
	if err != nil {
		return 0, err
	}
	if _, err := tx.Exec(ctx, `INSERT INTO claims SELECT unnest($1::text[]) ON CONFLICT DO NOTHING`, r.Claims); err != nil {
		return 0, err
	}
	// The log has none of these revisions, so it starts after them.
	return jumpPast(ctx, tx, revision+int64(len(r.Writes)))
}

func jumpPast(ctx context.Context, tx pgx.Tx, served int64) (revision int64, err error) {
	err = tx.QueryRow(ctx, jumpRevision+` RETURNING revision`, served).Scan(&revision)
	return revision, err
}
