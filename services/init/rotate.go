package main

import (
	"crypto/rand"
	"fmt"
	"log/slog"
)

func newStorageKey() []byte {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails.
	return key
}

// rotate replaces one secret. A running gateway notices by itself.
func (c cluster) rotate(secret string) error {
	// A cluster that cannot be initialized must not be left with half of a rotation.
	if err := c.initialize(); err != nil {
		return err
	}
	f := c.folder("gateway", c.unprivileged)
	switch secret {
	case "token":
		if err := f.write("token", []byte(rand.Text())); err != nil {
			return err
		}
		s, err := c.originals()
		if err != nil {
			return err
		}
		slog.Info("the old token no longer works; the new one is in kubeconfig, curlrc and token", "folder", c.adminOnHost)
		return c.writeAdmin(s)
	case "storage-key":
		// The older keys stay behind the new one, because backups need them.
		older, err := f.read("storage.key")
		if err == nil {
			err = f.write("storage.key", append(newStorageKey(), older...))
		}
		if err == nil {
			slog.Info("the gateway changes to the new storage key within seconds; back up the volume gateway-credentials again")
		}
		return err
	}
	return fmt.Errorf("%q cannot be rotated: choose token or storage-key", secret)
}
