package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Record is a key's value as of its last change.
type Record struct {
	Key              string
	Revision, Origin int64
	Body             []byte
}

// Change is one entry of the log. Its Record is the key after it or, if Deleted, its last state.
type Change struct {
	Record
	// Transaction is the first revision of the transaction that it was part of.
	Transaction int64
	Time        time.Time
	Actor       string
	Cause       int64
	Deleted     bool
	// PrevRevision is 0 for a creation.
	PrevRevision int64
	PrevBody     []byte
}

// Verb returns create, update or delete.
func (c Change) Verb() string {
	switch {
	case c.Deleted:
		return "delete"
	case c.PrevRevision == 0:
		return "create"
	}
	return "update"
}

// Original reports whether a change is its own origin, as a user's is.
func (c Change) Original() bool { return c.Origin == c.Transaction }

// Load returns every record whose key starts with prefix, in key order, and the revision at which
// they were read.
func (s *Store) Load(ctx context.Context, prefix string) (records []Record, revision int64, err error) {
	return s.between(ctx, prefix, PrefixEnd(prefix))
}

func (s *Store) between(ctx context.Context, from, until string) (records []Record, revision int64, err error) {
	err = s.snapshot(ctx, func(ctx context.Context, tx pgx.Tx, head Head) error {
		revision = head.Revision
		rows, _ := tx.Query(ctx, `SELECT key, revision, origin, body FROM objects WHERE key >= $1 AND key < $2 ORDER BY key`, from, until)
		records, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (r Record, err error) {
			if err = row.Scan(&r.Key, &r.Revision, &r.Origin, &r.Body); err == nil {
				r.Body, err = s.keys.open(r.Key, r.Body)
			}
			return r, err
		})
		return err
	})
	return records, revision, err
}

// Page is a stretch of the log. It ends where a transaction does.
type Page struct {
	Changes []Change
	// Through is the last revision that the page covers, which is where the next one starts.
	Through int64
	// Head says how far the log goes, and whether the page can have lost changes to retention.
	Head Head
}

// Changes returns what the log still has of about span revisions after the given one, for the
// keys that start with prefix.
func (s *Store) Changes(ctx context.Context, prefix string, after, span int64) (page Page, err error) {
	err = s.snapshot(ctx, func(ctx context.Context, tx pgx.Tx, head Head) error {
		page.Head, page.Through = head, max(after, min(after+span, head.Revision))
		rows, _ := tx.Query(ctx, `
			SELECT `+changeColumns+` FROM changes
			WHERE revision > $1 AND revision < $2::bigint + $3::bigint AND txn <= $2 AND key >= $4 AND key < $5
			ORDER BY revision`, after, page.Through, MaxWrites, prefix, PrefixEnd(prefix))
		page.Changes, err = pgx.CollectRows(rows, s.scanChange)
		return err
	})
	if n := len(page.Changes); n > 0 {
		page.Through = max(page.Through, page.Changes[n-1].Revision)
	}
	return page, err
}

func (s *Store) scanChange(row pgx.CollectableRow) (c Change, err error) {
	err = row.Scan(&c.Key, &c.Revision, &c.Origin, &c.Body, &c.Transaction, &c.Time, &c.Actor, &c.Cause, &c.Deleted, &c.PrevRevision, &c.PrevBody)
	if err == nil {
		c.Body, err = s.keys.open(c.Key, c.Body)
	}
	if err == nil && c.PrevRevision != 0 {
		c.PrevBody, err = s.keys.open(c.Key, c.PrevBody)
	}
	return c, err
}

// snapshot runs read on one unmoving state of the database.
func (s *Store) snapshot(ctx context.Context, read func(context.Context, pgx.Tx, Head) error) error {
	// Dropping a segment ignores snapshots. The lock, taken before this one is, keeps the floor
	// that it shows true until the end.
	options := pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK ONLY changes IN ACCESS SHARE MODE"}
	err := s.continuing(ctx, func(ctx context.Context, conn *pgx.Conn, seen position) error {
		return pgx.BeginTxFunc(ctx, conn, options, func(tx pgx.Tx) error {
			head, err := s.head(ctx, conn, seen)
			if err != nil {
				return err
			}
			return read(ctx, tx, head)
		})
	})
	if err == nil || errors.Is(err, errUnreadable) {
		return err
	}
	return unavailable(err)
}
