package store

import (
	"context"
	"iter"

	"github.com/jackc/pgx/v5"
)

const (
	// searchers is how many connections people's questions may hold. Commits need the others.
	searchers = 2
	// A search holds in memory this many changes, or as many as it takes to reach this size.
	searchPage  = 200
	searchBytes = 8 << 20
	// lineageDepth is how many changes of one key a search passes over to find the next that it wants.
	lineageDepth = 100_000

	changeColumns = `key, revision, origin, body, txn, time, actor, cause, deleted, prev_revision, prev_body`
)

// search is snapshot for a question that can wait its turn.
func (s *Store) search(ctx context.Context, read func(context.Context, pgx.Tx, Head) error) error {
	select {
	case s.searching <- struct{}{}:
		defer func() { <-s.searching }()
		return s.snapshot(ctx, read)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// paged yields the rows of a query that takes a revision to go on from, a limit, and then args.
// It holds no connection while the caller works, and ends after an error.
func (s *Store) paged(ctx context.Context, from int64, query string, args ...any) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		// The first page is short, because many callers want only the first change.
		for cursor, limit := from, searchPage/10; ; {
			var page []Change
			var size int
			err := s.search(ctx, func(ctx context.Context, tx pgx.Tx, _ Head) (err error) {
				rows, _ := tx.Query(ctx, query, append([]any{cursor, limit}, args...)...)
				page, size, err = s.scanPage(rows)
				return err
			})
			if err != nil {
				yield(Change{}, err)
				return
			}
			for _, change := range page {
				if !yield(change, nil) {
					return
				}
			}
			if len(page) < limit && size < searchBytes {
				return
			}
			cursor, limit = page[len(page)-1].Revision, min(searchPage, 1+searchBytes/(1+size/len(page)))
		}
	}
}

// scanPage reads rows until they end, or their bodies come to searchBytes.
func (s *Store) scanPage(rows pgx.Rows) (page []Change, size int, err error) {
	defer rows.Close()
	for size < searchBytes && rows.Next() {
		change, err := s.scanChange(rows)
		if err != nil {
			return nil, 0, err
		}
		page, size = append(page, change), size+len(change.Body)+len(change.PrevBody)
	}
	return page, size, rows.Err()
}

// Change returns the change with a revision, if the log has it.
func (s *Store) Change(ctx context.Context, revision int64) (change Change, found bool, err error) {
	for change, err := range s.paged(ctx, 0, `
		SELECT `+changeColumns+` FROM changes WHERE revision > $1 AND revision = $3 AND revision > (SELECT floor FROM head) LIMIT $2`, revision) {
		return change, err == nil, err
	}
	return Change{}, false, nil
}

// Transaction yields the changes of the transaction that began at a revision, in order.
func (s *Store) Transaction(ctx context.Context, first int64) iter.Seq2[Change, error] {
	return s.paged(ctx, first-1, `
		SELECT `+changeColumns+` FROM changes WHERE revision > $1 AND revision < $3::bigint + $4::bigint AND txn = $3
		ORDER BY revision LIMIT $2`, first, MaxWrites)
}

// Reactions yields, in order, the lasting changes in (after, through] that serve one of some transactions.
func (s *Store) Reactions(ctx context.Context, origins []int64, after, through int64) iter.Seq2[Change, error] {
	// Adding 0 keeps Postgres from walking the whole log in order, in the hope of filling the page soon.
	return s.paged(ctx, after, `
		SELECT `+changeColumns+` FROM changes WHERE revision = ANY(ARRAY(
			SELECT revision FROM changes WHERE origin = ANY($3) AND cause <> 0 AND segment <> 0 AND revision > $1 AND revision <= $4
			ORDER BY revision + 0 LIMIT $2))
		ORDER BY revision`, origins, through)
}

// Originals yields, in order, the lasting changes in (after, through] that are their own origin and
// in one of some namespaces, which is a key's third part, or anywhere for nil. It looks at every change
// in between.
func (s *Store) Originals(ctx context.Context, namespaces []string, after, through int64) iter.Seq2[Change, error] {
	return s.paged(ctx, after, `
		SELECT `+changeColumns+` FROM changes
		WHERE revision > $1 AND revision <= $4 AND origin = txn AND segment <> 0 AND ($3::text[] IS NULL OR split_part(key, '/', 4) = ANY($3))
		ORDER BY revision LIMIT $2`, namespaces, through)
}

// Lineage yields a key's changes, newest first and across its deletions, as far back as the log goes.
// With originals it yields only creations and the changes that are their own origin.
func (s *Store) Lineage(ctx context.Context, key string, originals bool) iter.Seq2[Change, error] {
	if checkText(key) != nil {
		return func(func(Change, error) bool) {}
	}
	// Postgres follows the chain only as far as the limit needs.
	return s.paged(ctx, 0, `
		WITH RECURSIVE chain (at, previous, wanted, depth) AS (
			SELECT revision, prev_revision, origin = txn, 1 FROM changes WHERE revision = coalesce(nullif($1::bigint, 0),
				(SELECT revision FROM objects WHERE key = $3), (SELECT max(revision) FROM changes WHERE deleted AND key = $3))
			UNION ALL
			SELECT next.*, depth + 1 FROM chain, LATERAL (
				SELECT revision, prev_revision, origin = txn FROM changes WHERE revision = coalesce(nullif(previous, 0),
					(SELECT max(revision) FROM changes WHERE deleted AND key = $3 AND revision < at))
				LIMIT 1
			) AS next WHERE depth < $5
		)
		SELECT `+changeColumns+` FROM changes
		WHERE revision = ANY(ARRAY(SELECT at FROM chain WHERE at <> $1 AND (NOT $4 OR wanted OR previous = 0) LIMIT $2))
			AND revision > (SELECT floor FROM head)
		ORDER BY revision DESC`, key, originals, lineageDepth)
}
