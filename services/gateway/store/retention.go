package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// segmentsPerLog is about how many segments a full log has, and so how closely it keeps to its
// limits.
const segmentsPerLog = 16

// Retention says how much of the log to keep: whichever of Age and Bytes is reached first.
type Retention struct {
	Age   time.Duration
	Bytes int64
	// BriefAge is the age for brief changes.
	BriefAge time.Duration
}

type segment struct {
	ID           int
	Bytes        int64
	Opened       time.Time
	Closed       *time.Time
	LastRevision *int64
}

// Trim removes from the log what keep no longer covers at the time now.
func (s *Store) Trim(ctx context.Context, keep Retention, now time.Time) error {
	ctx, cancel := s.lookout.bound(ctx)
	defer cancel()
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		// Commits wait for this lock too, so rather give up until next time than queue behind a reader.
		// And other gateways' commits must not wait long for this one, should it stop here.
		if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '500ms'; SET LOCAL idle_in_transaction_session_timeout = '2s'; SELECT FROM head FOR UPDATE`); err != nil {
			return err
		}
		if err := trimBrief(ctx, tx, now.Add(-keep.BriefAge)); err != nil {
			return err
		}
		return trimSegments(ctx, tx, keep, now)
	})
	if err == nil {
		_, err = s.pool.Exec(ctx, `DELETE FROM arrivals WHERE revision <= (SELECT floor FROM head)`)
	}
	if err != nil {
		return fmt.Errorf("trimming the change log: %w", err)
	}
	return nil
}

func trimBrief(ctx context.Context, tx pgx.Tx, before time.Time) error {
	_, err := tx.Exec(ctx, `
		WITH old AS (DELETE FROM batches WHERE time < $1 RETURNING revision),
			cut AS (SELECT max(revision) AS revision FROM old),
			gone AS (DELETE FROM changes_0 WHERE revision <= (SELECT revision FROM cut))
		UPDATE head SET brief_floor = greatest(brief_floor, (SELECT revision FROM cut))`, before)
	return err
}

func trimSegments(ctx context.Context, tx pgx.Tx, keep Retention, now time.Time) error {
	rows, _ := tx.Query(ctx, `SELECT id, pg_total_relation_size('changes_' || id), opened, closed, last_revision FROM segments ORDER BY id`)
	segments, err := pgx.CollectRows(rows, pgx.RowToStructByPos[segment])
	if err != nil {
		return err
	}
	var total int64
	for _, segment := range segments {
		total += segment.Bytes
	}
	for _, segment := range segments[:len(segments)-1] {
		if total <= keep.Bytes && now.Sub(*segment.Closed) < keep.Age {
			break
		}
		total -= segment.Bytes
		_, err := tx.Exec(ctx, fmt.Sprintf(`
			DROP TABLE changes_%[1]d;
			DELETE FROM segments WHERE id = %[1]d;
			UPDATE head SET floor = greatest(floor, %[2]d), brief_floor = greatest(brief_floor, %[2]d)`, segment.ID, *segment.LastRevision))
		if err != nil {
			return err
		}
	}
	if open := segments[len(segments)-1]; open.Bytes > keep.Bytes/segmentsPerLog || now.Sub(open.Opened) > keep.Age/segmentsPerLog {
		return closeSegment(ctx, tx, open.ID, now)
	}
	return nil
}

// closeSegment starts the next segment, unless this one is empty. Its last revision is that of its
// own last change, so dropping it expires no watch that has missed nothing.
func closeSegment(ctx context.Context, tx pgx.Tx, id int, now time.Time) error {
	closed, err := tx.Exec(ctx, `
		UPDATE segments SET closed = $2, last_revision = last.revision
		FROM (SELECT max(revision) AS revision FROM changes WHERE segment = $1) AS last
		WHERE id = $1 AND last.revision IS NOT NULL`, id, now)
	if err != nil || closed.RowsAffected() == 0 {
		return err
	}
	if _, err := tx.Exec(ctx, `INSERT INTO segments (id, opened) VALUES ($1, $2)`, id+1, now); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, fmt.Sprintf(`CREATE TABLE changes_%[1]d PARTITION OF changes FOR VALUES IN (%[1]d); UPDATE head SET segment = %[1]d`, id+1))
	return err
}
