package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

const keyBytes = 32

var errUnreadable = errors.New("a stored body cannot be read")

// keyring seals and opens bodies. A stored body is the id of its data key as a varint, 0 for none,
// and then the content. Encrypted content is AES-GCM bound to its store key, so that a row cannot
// be passed off as another object.
type keyring struct {
	database     *pgx.ConnConfig
	wrappingKeys func() ([]byte, error)

	refreshing sync.Mutex
	// held has the data keys, oldest first.
	held atomic.Pointer[[]dataKey]
	// followed has the wrapping keys that the database was last brought up to. A new connection forgets
	// them, since it may lead to a copy from before.
	followed atomic.Pointer[[]byte]
}

func newCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (k *keyring) all() []dataKey {
	if held := k.held.Load(); held != nil {
		return *held
	}
	return nil
}

func (k *keyring) cipher(id uint64) cipher.AEAD {
	for _, key := range k.all() {
		if uint64(key.id) == id {
			return key.cipher
		}
	}
	return nil
}

func (k *keyring) seal(w Write) []byte {
	if !w.Encrypted {
		return append([]byte{0}, w.Body...)
	}
	held := k.all()
	newest := held[len(held)-1]
	return newest.cipher.Seal(binary.AppendUvarint(nil, uint64(newest.id)), nil, w.Body, []byte(w.Key))
}

func (k *keyring) open(key string, stored []byte) ([]byte, error) {
	id, n := binary.Uvarint(stored)
	if n > 0 && id == 0 {
		return stored[n:], nil
	}
	if k.cipher(id) == nil {
		// Another gateway may have made it a moment ago.
		if err := k.reconnect(); err != nil {
			return nil, err
		}
	}
	aead := k.cipher(id)
	if aead == nil {
		return nil, fmt.Errorf("%w: %s names the unknown data key %d", errUnreadable, key, id)
	}
	body, err := aead.Open(nil, nil, stored[n:], []byte(key))
	if err != nil {
		return nil, fmt.Errorf("%w: decrypting %s: %w", errUnreadable, key, err)
	}
	return body, nil
}

// reconnect refreshes the keys over a connection of its own, for callers that hold one of the pool's.
func (k *keyring) reconnect() error {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, k.database)
	if err != nil {
		return unavailable(err)
	}
	defer func() { _ = conn.Close(ctx) }()
	return k.refresh(ctx, conn)
}
