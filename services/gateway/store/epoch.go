package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"
)

// position is a point in one history. Revisions alone could be reused by another.
type position struct {
	revision, batch int64
}

var errForgotten = errors.New("it came back with another history")

// jumpRevision begins an epoch. The counter jumps past $1 and to the clock's microseconds, which is
// past anything that any gateway can have served. The log is declared to start there, so that every
// cache reloads and every watch gets 410.
const jumpRevision = `
	UPDATE head SET (revision, floor, brief_floor) = (
		SELECT r, r, r FROM greatest(revision + 1, $1::bigint + 1, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint) AS r
	), batch = 0`

// beginEpoch answers a database that has forgotten a position which was served, unless another
// gateway has been first.
func (s *Store) beginEpoch(ctx context.Context, conn *pgx.Conn, seen position) error {
	jumped, err := conn.Exec(ctx, jumpRevision+` WHERE NOT remembers(head, $1, $2)`, seen.revision, seen.batch)
	if err != nil {
		return err
	}
	if jumped.RowsAffected() > 0 {
		slog.Error("the database has lost changes that were already served; beginning a new epoch", "served", seen.revision)
	}
	// The lost changes may include the data key that is in use.
	return s.keys.refresh(ctx, conn)
}

// hearWitnesses begins an epoch if the database lacks what any gateway has served, before this one
// can give those revisions to something else.
func (s *Store) hearWitnesses(ctx context.Context, conn *pgx.Conn) error {
	served, err := s.witness.positions()
	if err != nil {
		return fmt.Errorf("reading which revisions have been served: %w", err)
	}
	for _, p := range served {
		var remembered bool
		if err := conn.QueryRow(ctx, `SELECT remembers(head, $1, $2) FROM head`, p.revision, p.batch).Scan(&remembered); err != nil {
			return err
		}
		if !remembered {
			return s.beginEpoch(ctx, conn, p)
		}
	}
	return nil
}

func (s *Store) lastSeen() position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

func (s *Store) saw(p position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.revision > s.seen.revision {
		s.seen = p
		s.witness.note(p)
	}
}
