package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const keyBytes = 32

var errUnreadable = errors.New("a stored body cannot be read")

// keyring seals and opens bodies. A stored body is the id of its data key as a varint, 0 for none,
// and then the content. Encrypted content is AES-GCM bound to its store key, so that a row cannot
// be passed off as another object.
type keyring struct {
	ciphers map[uint64]cipher.AEAD
	current uint64
}

func loadKeyring(ctx context.Context, pool *pgxpool.Pool, wrappingKey []byte) (*keyring, error) {
	wrapper, err := newCipher(wrappingKey)
	if err != nil {
		return nil, fmt.Errorf("using the storage key: %w", err)
	}
	first := make([]byte, keyBytes)
	_, _ = rand.Read(first) // It never fails.
	if _, err := pool.Exec(ctx, `INSERT INTO data_keys VALUES (1, $1) ON CONFLICT DO NOTHING`, wrapper.Seal(nil, nil, first, nil)); err != nil {
		return nil, unavailable(err)
	}

	ring := &keyring{ciphers: map[uint64]cipher.AEAD{}}
	var wrapped []byte
	rows, _ := pool.Query(ctx, `SELECT id, wrapped FROM data_keys ORDER BY id`)
	_, err = pgx.ForEachRow(rows, []any{&ring.current, &wrapped}, func() error {
		key, err := wrapper.Open(nil, nil, wrapped, nil)
		if err != nil {
			return errors.New("the storage key is not the one that this database was made with; bring back the gateway's credentials, or start afresh with `make clean`")
		}
		ring.ciphers[ring.current], err = newCipher(key)
		return err
	})
	return ring, err
}

func newCipher(key []byte) (cipher.AEAD, error) {
	if len(key) != keyBytes {
		return nil, fmt.Errorf("it has %d bytes and must have %d", len(key), keyBytes)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (k *keyring) seal(w Write) []byte {
	if !w.Encrypted {
		return append([]byte{0}, w.Body...)
	}
	return k.ciphers[k.current].Seal(binary.AppendUvarint(nil, k.current), nil, w.Body, []byte(w.Key))
}

func (k *keyring) open(key string, stored []byte) ([]byte, error) {
	id, n := binary.Uvarint(stored)
	if n > 0 && id == 0 {
		return stored[n:], nil
	}
	aead := k.ciphers[id]
	if aead == nil {
		return nil, fmt.Errorf("%w: %s names the unknown data key %d", errUnreadable, key, id)
	}
	body, err := aead.Open(nil, nil, stored[n:], []byte(key))
	if err != nil {
		return nil, fmt.Errorf("%w: decrypting %s: %w", errUnreadable, key, err)
	}
	return body, nil
}
