package store

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// Head is where the log stands.
type Head struct {
	Revision int64
	// The log has every lasting change after Floor, and every change at all after BriefFloor.
	Floor, BriefFloor int64
}

// Head returns where the log stands now.
func (s *Store) Head(ctx context.Context) (head Head, err error) {
	err = s.continuing(ctx, func(ctx context.Context, conn *pgx.Conn, seen position) (err error) {
		head, err = s.head(ctx, conn, seen)
		return err
	})
	if err != nil {
		return Head{}, unavailable(err)
	}
	return head, nil
}

// continuing runs call, which returns errForgotten if the database does not continue from seen.
// It then begins an epoch, and runs call once more.
func (s *Store) continuing(ctx context.Context, call func(ctx context.Context, conn *pgx.Conn, seen position) error) error {
	ctx, cancel := s.lookout.bound(ctx)
	defer cancel()
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return cmp.Or(context.Cause(s.lookout.current.Load()), err)
	}
	defer conn.Release()
	seen := s.lastSeen()
	if err = call(ctx, conn.Conn(), seen); errors.Is(err, errForgotten) {
		if err = s.beginEpoch(ctx, conn.Conn(), seen); err == nil {
			err = call(ctx, conn.Conn(), s.lastSeen())
		}
	}
	if err == nil {
		s.lookout.answers.Add(1)
	}
	return err
}

// head reads the head, and checks that it continues from seen, which must date from before the
// connection's snapshot.
func (s *Store) head(ctx context.Context, conn *pgx.Conn, seen position) (Head, error) {
	var head Head
	var batch int64
	var remembered bool
	err := conn.QueryRow(ctx, `SELECT revision, floor, brief_floor, batch, remembers(head, $1, $2) FROM head`, seen.revision, seen.batch).
		Scan(&head.Revision, &head.Floor, &head.BriefFloor, &batch, &remembered)
	if err != nil {
		return Head{}, err
	}
	if !remembered {
		return Head{}, errForgotten
	}
	s.saw(position{head.Revision, batch})
	return head, nil
}
