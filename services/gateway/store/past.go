package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Extent is the stretch of history that the log holds.
type Extent struct {
	Head
	// Since is the time of its oldest change, and zero if it has none.
	Since time.Time
}

// Extent returns how far back the log goes.
func (s *Store) Extent(ctx context.Context) (extent Extent, err error) {
	err = s.search(ctx, func(ctx context.Context, tx pgx.Tx, head Head) (err error) {
		extent.Head = head
		extent.Since, err = timeAfter(ctx, tx, head.Floor)
		return err
	})
	return extent, err
}

// timeAfter returns the time of the log's first change after a revision, or zero.
func timeAfter(ctx context.Context, tx pgx.Tx, revision int64) (at time.Time, err error) {
	err = tx.QueryRow(ctx, `SELECT time FROM changes WHERE revision > $1 ORDER BY revision LIMIT 1`, revision).Scan(&at)
	if errors.Is(err, pgx.ErrNoRows) {
		return time.Time{}, nil
	}
	return at, err
}

// RevisionAt returns the revision that was current at a time, or the floor if the log begins later.
// Times rise with revisions, so a search by halves saves every write an index.
func (s *Store) RevisionAt(ctx context.Context, at time.Time) (low int64, err error) {
	err = s.search(ctx, func(ctx context.Context, tx pgx.Tx, head Head) error {
		low = head.Floor
		for high := head.Revision; low < high; {
			middle := low + (high-low)/2
			next, err := timeAfter(ctx, tx, middle)
			if err != nil {
				return err
			}
			if next.IsZero() || next.After(at) {
				high = middle
			} else {
				low = middle + 1
			}
		}
		return nil
	})
	return low, err
}

// Past returns the records in [from, until) as they were at a revision, in key order and without
// their origins. They are right only if the head that comes with them has its floor at or below it.
func (s *Store) Past(ctx context.Context, from, until string, revision int64) (records []Record, head Head, err error) {
	err = s.search(ctx, func(ctx context.Context, tx pgx.Tx, now Head) error {
		head = now
		if checkText(from) != nil {
			return nil
		}
		// An object that has changed since is what its first later change found.
		rows, _ := tx.Query(ctx, `
			SELECT key, revision, body FROM objects WHERE key >= $1 AND key < $2 AND revision <= $3
			UNION ALL
			SELECT key, prev_revision, prev_body FROM changes WHERE key >= $1 AND key < $2 AND revision > $3 AND prev_revision BETWEEN 1 AND $3
			ORDER BY key`, from, until, revision)
		records, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (r Record, err error) {
			if err = row.Scan(&r.Key, &r.Revision, &r.Body); err == nil {
				r.Body, err = s.keys.open(r.Key, r.Body)
			}
			return r, err
		})
		return err
	})
	return records, head, err
}
