// Package store keeps objects and their change log in Postgres. It knows keys and bytes, not
// kinds, and has one write operation: a guarded transaction. docs/storage.md has the format.
package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"wherry.dev/wherry/migrations"
)

// queryTimeout ends the wait for a database that takes connections but does not answer.
const queryTimeout = 20 * time.Second

// ErrUnavailable means that Postgres could not be asked. Nothing was stored.
var ErrUnavailable = errors.New("the database is unavailable")

// Config says where the database is.
type Config struct {
	URL string
	// Password is used if the URL has none.
	Password string
	// WrappingKeys returns the keys that protect the data keys, 32 bytes each, the newest first.
	WrappingKeys func() ([]byte, error)
	// WitnessDir, if set, is where the gateways of this database note how far they have served it.
	WitnessDir string
}

// Store is safe for concurrent use, and any number of them may share one database.
type Store struct {
	pool            *pgxpool.Pool
	keys            *keyring
	pending, urgent chan *pending
	stopped         chan struct{}
	lookout         *lookout
	witness         *witness
	migrated        atomic.Bool
	// searching has a place for each search that may run.
	searching chan struct{}

	mu sync.Mutex
	// seen is the newest position that this store has passed on to anyone.
	seen position
}

// Open connects and brings the schema up to date. Nothing is committed until Run is called.
func Open(ctx context.Context, config Config) (*Store, error) {
	settings, prompt, err := config.poolSettings()
	if err != nil {
		return nil, err
	}
	s := &Store{
		keys: &keyring{database: settings.ConnConfig, wrappingKeys: config.WrappingKeys}, lookout: newLookout(settings.ConnConfig, prompt),
		pending: make(chan *pending), urgent: make(chan *pending), stopped: make(chan struct{}), searching: make(chan struct{}, searchers),
	}
	settings.AfterConnect = s.greet
	if s.pool, err = pgxpool.NewWithConfig(ctx, settings); err != nil {
		return nil, fmt.Errorf("preparing connections to Postgres: %w", err)
	}
	if s.witness, err = openWitness(config.WitnessDir); err != nil {
		s.pool.Close()
		return nil, fmt.Errorf("opening the notes of which revisions have been served: %w", err)
	}
	if err = s.prepare(ctx); err == nil {
		return s, nil
	}
	s.Close()
	if answer := refusal(err); answer != nil && errors.Is(err, ErrUnavailable) {
		return nil, fmt.Errorf("Postgres refuses the gateway; check DATABASE_URL and the database that it names: %w", answer)
	}
	return nil, err
}

func (s *Store) prepare(ctx context.Context) error {
	var foreign *string
	// Many applications have a DATABASE_URL, and some the same table of migrations.
	err := s.pool.QueryRow(ctx, `SELECT min(tablename) FROM pg_tables
		WHERE schemaname = current_schema() AND tablename <> 'goose_db_version' AND to_regclass('head') IS NULL`).Scan(&foreign)
	if err != nil {
		return unavailable(err)
	}
	if foreign != nil {
		return fmt.Errorf("DATABASE_URL names a database that something else uses, for it has the table %q; give Wherry an empty one", *foreign)
	}
	if err := s.migrate(ctx); err != nil {
		if s.pool.Ping(ctx) != nil {
			err = unavailable(err)
		}
		return fmt.Errorf("migrating the database: %w", err)
	}
	s.migrated.Store(true)
	// The connections so far have not been checked against the witnesses.
	s.pool.Reset()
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
func (s *Store) Close() {
	s.pool.Close()
	s.witness.close()
}

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }
