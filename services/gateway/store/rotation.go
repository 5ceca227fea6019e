package store

import (
	"bytes"
	"context"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

var errWrongKey = errors.New("the storage key is not the one that this database was made with; bring back the gateway's credentials, or start afresh with `make clean`")

// dataKey encrypts bodies. The database has it wrapped by a key that the database does not have.
type dataKey struct {
	id     int32
	made   time.Time
	secret []byte
	cipher cipher.AEAD
}

// KeepKeys follows a rotation of the wrapping key. Every data key is wrapped again, so that the
// older wrapping keys open nothing in the database, and later writes get a new data key.
func (s *Store) KeepKeys(ctx context.Context) error {
	wrapping, err := s.keys.wrappingKeys()
	if followed := s.keys.followed.Load(); err != nil || followed != nil && bytes.Equal(*followed, wrapping) {
		return err
	}
	ctx, cancel := s.lookout.bound(ctx)
	defer cancel()
	conn, err := s.pool.Acquire(ctx)
	if errors.Is(err, errWrongKey) {
		// A new connection has begun an epoch.
		return errWrongKey
	} else if err != nil {
		return unavailable(err)
	}
	defer conn.Release()
	if err = s.keys.refresh(ctx, conn.Conn()); err == nil {
		s.keys.followed.Store(&wrapping)
	}
	return err
}

func (k *keyring) refresh(ctx context.Context, conn *pgx.Conn) error {
	k.refreshing.Lock()
	defer k.refreshing.Unlock()
	keys, rotated, lost, err := k.read(ctx, conn)
	if err == nil && (rotated || lost) {
		err = pgx.BeginFunc(ctx, conn, func(pgx.Tx) (err error) {
			keys, err = k.rewrap(ctx, conn)
			return err
		})
	}
	if err == nil {
		k.held.Store(&keys)
	}
	return err
}

func (k *keyring) wrappers() (wrappers []cipher.AEAD, err error) {
	keys, err := k.wrappingKeys()
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 || len(keys)%keyBytes != 0 {
		return nil, fmt.Errorf("storage.key has %d bytes, and must have %d for each key", len(keys), keyBytes)
	}
	for key := range slices.Chunk(keys, keyBytes) {
		wrapper, err := newCipher(key)
		if err != nil {
			return nil, err
		}
		wrappers = append(wrappers, wrapper)
	}
	return wrappers, nil
}

// read returns the database's keys and the keyring's own. rotated says that a new one is needed,
// and lost that the database, restored from a backup, lacks one.
func (k *keyring) read(ctx context.Context, conn *pgx.Conn) (keys []dataKey, rotated, lost bool, err error) {
	rows, _ := conn.Query(ctx, `SELECT id, made, wrapped FROM data_keys`)
	stored, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		ID      int32
		Made    time.Time
		Wrapped []byte
	}])
	if err != nil {
		return nil, false, false, unavailable(err)
	}
	// After the rows, so that these include whichever another gateway has used.
	wrappers, err := k.wrappers()
	if err != nil {
		return nil, false, false, err
	}
	for _, row := range stored {
		key := dataKey{id: row.ID, made: row.Made}
		age := slices.IndexFunc(wrappers, func(wrapper cipher.AEAD) bool {
			key.secret, err = wrapper.Open(nil, nil, row.Wrapped, nil)
			return err == nil
		})
		if age < 0 {
			return nil, false, false, errWrongKey
		}
		if key.cipher, err = newCipher(key.secret); err != nil {
			return nil, false, false, err
		}
		keys, rotated = append(keys, key), rotated || age > 0
	}
	for _, held := range k.all() {
		if !slices.ContainsFunc(keys, func(key dataKey) bool { return key.id == held.id }) {
			keys, lost = append(keys, held), true
		}
	}
	slices.SortFunc(keys, func(a, b dataKey) int { return a.made.Compare(b.made) })
	return keys, rotated || len(keys) == 0, lost, nil
}

// rewrap runs in a transaction, and returns the keys that it has stored.
func (k *keyring) rewrap(ctx context.Context, conn *pgx.Conn) ([]dataKey, error) {
	if _, err := conn.Exec(ctx, `LOCK TABLE data_keys IN EXCLUSIVE MODE`); err != nil {
		return nil, unavailable(err)
	}
	keys, rotated, _, err := k.read(ctx, conn)
	if err != nil {
		return nil, err
	}
	if rotated {
		fresh := dataKey{id: 1 + mathrand.Int32N(math.MaxInt32), made: time.Now().Truncate(time.Microsecond), secret: make([]byte, keyBytes)}
		_, _ = rand.Read(fresh.secret) // It never fails.
		if fresh.cipher, err = newCipher(fresh.secret); err != nil {
			return nil, err
		}
		if len(keys) > 0 {
			slog.Info("changing to the new storage key")
			if last := keys[len(keys)-1].made; !fresh.made.After(last) {
				fresh.made = last.Add(time.Second)
			}
		}
		keys = append(keys, fresh)
	}
	wrappers, err := k.wrappers()
	if err != nil {
		return nil, err
	}
	var batch pgx.Batch
	batch.Queue(`DELETE FROM data_keys`)
	for _, key := range keys {
		batch.Queue(`INSERT INTO data_keys VALUES ($1, $2, $3)`, key.id, key.made, wrappers[0].Seal(nil, nil, key.secret, nil))
	}
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, unavailable(err)
	}
	return keys, nil
}
