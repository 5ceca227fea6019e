package store

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jackc/pgx/v5"
)

// Head is where the log stands.
type Head struct {
	Revision int64
	// The log has every lasting change after Floor, and every change at all after BriefFloor.
	Floor, BriefFloor int64
}

// position is a point in one history. Revisions alone could be reused by another.
type position struct {
	revision, batch int64
}

var errNewEpoch = errors.New("it came back with another history, so a new epoch has begun")

// querier is a pool or a transaction.
type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Head returns where the log stands now.
func (s *Store) Head(ctx context.Context) (Head, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	head, err := s.head(ctx, s.pool, s.lastSeen())
	if errors.Is(err, errNewEpoch) {
		head, err = s.head(ctx, s.pool, s.lastSeen())
	}
	if err != nil {
		return Head{}, unavailable(err)
	}
	return head, nil
}

// head reads the head, and checks that it continues from seen, which must date from before db's
// snapshot.
func (s *Store) head(ctx context.Context, db querier, seen position) (Head, error) {
	var head Head
	var batch int64
	var remembered bool
	err := db.QueryRow(ctx, `SELECT revision, floor, brief_floor, batch, remembers(head, $1, $2) FROM head`, seen.revision, seen.batch).
		Scan(&head.Revision, &head.Floor, &head.BriefFloor, &batch, &remembered)
	if err != nil {
		return Head{}, err
	}
	if !remembered {
		return Head{}, s.beginEpoch(ctx, seen)
	}
	s.saw(position{head.Revision, batch})
	return head, nil
}

// beginEpoch answers a database that has forgotten revisions which were served. The counter jumps
// to the clock's microseconds, which is past anything that any gateway can have served, and the
// log is declared to start there, so that every cache reloads and every watch gets 410.
// It returns errNewEpoch if all went well, since whatever was under way cannot go on.
func (s *Store) beginEpoch(ctx context.Context, seen position) error {
	slog.Error("the database has lost changes that were already served; beginning a new epoch", "served", seen.revision)
	_, err := s.pool.Exec(ctx, `
		UPDATE head SET (revision, floor, brief_floor) = (
			SELECT r, r, r FROM greatest(revision + 1, $1 + 1, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint) AS r
		), batch = 0
		WHERE NOT remembers(head, $1, $2)`, seen.revision, seen.batch)
	if err == nil {
		// The lost changes may include the data key that is in use.
		err = s.keys.reconnect()
	}
	if err != nil {
		return err
	}
	return errNewEpoch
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
	}
}
