// Package store keeps objects and their change log in Postgres. It knows keys and bytes, not
// kinds, and has one write operation: a guarded transaction. docs/storage.md has the format.
package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"wherry.dev/wherry/migrations"
)

const (
	connectTimeout = 2 * time.Second
	// queryTimeout ends the wait for a database that has stopped answering.
	queryTimeout = 20 * time.Second
	// connections covers the committer, the revision check, a few reads of the log, and searches.
	connections = 6 + searchers
)

// ErrUnavailable means that Postgres could not be asked. Nothing was stored.
var ErrUnavailable = errors.New("the database is unavailable")

// Config says where the database is.
type Config struct {
	URL string
	// Password is used if the URL has none.
	Password string
	// WrappingKeys returns the keys that protect the data keys, 32 bytes each, the newest first.
	WrappingKeys func() ([]byte, error)
}

// Store is safe for concurrent use, and any number of them may share one database.
type Store struct {
	pool            *pgxpool.Pool
	keys            *keyring
	pending, urgent chan *pending
	stopped         chan struct{}
	// searching has a place for each search that may run.
	searching chan struct{}

	mu sync.Mutex
	// seen is the newest position that this store has passed on to anyone.
	seen position
}

// Open connects and brings the schema up to date. Nothing is committed until Run is called.
func Open(ctx context.Context, config Config) (*Store, error) {
	settings, err := pgxpool.ParseConfig(config.URL)
	if err != nil {
		return nil, fmt.Errorf("reading DATABASE_URL: %w", err)
	}
	if settings.ConnConfig.Password == "" {
		settings.ConnConfig.Password = config.Password
	}
	settings.ConnConfig.ConnectTimeout = connectTimeout
	// A gateway that is paused while it holds the counter must not hold up the others for long.
	settings.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = "10s"
	settings.MaxConns, settings.MaxConnIdleTime = connections, time.Minute
	pool, err := pgxpool.NewWithConfig(ctx, settings)
	if err != nil {
		return nil, fmt.Errorf("preparing connections to Postgres: %w", err)
	}
	s := &Store{pool: pool, keys: &keyring{database: settings.ConnConfig, wrappingKeys: config.WrappingKeys}, pending: make(chan *pending), urgent: make(chan *pending), stopped: make(chan struct{})}
	s.searching = make(chan struct{}, searchers)
	if err := s.prepare(ctx); err != nil {
		pool.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) prepare(ctx context.Context) error {
	if err := s.pool.Ping(ctx); err != nil {
		return unavailable(err)
	}
	if err := s.migrate(ctx); err != nil {
		return fmt.Errorf("migrating the database: %w", err)
	}
	return s.KeepKeys(ctx)
}

func (s *Store) migrate(ctx context.Context) error {
	// Gateways that start together take turns, looking each second for up to five minutes.
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(s.pool), migrations.Files, goose.WithSessionLocker(locker))
	if err != nil {
		return err
	}
	defer func() { _ = provider.Close() }()
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err == nil && current > known {
		return fmt.Errorf("its schema is version %d and this gateway knows only %d; run the newer Wherry that upgraded it", current, known)
	}
	return err
}

// Close releases the connections.
func (s *Store) Close() { s.pool.Close() }

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }
