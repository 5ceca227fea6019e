package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"wherry.dev/wherry/services/internal/pki"
)

type owner struct{ uid, gid int }

// folder is a directory of files that only its owner may read.
type folder struct {
	path  string
	owner owner
}

// claim gives an empty directory to the owner. One with something in it is either claimed already
// or the user's own.
func (f folder) claim() error {
	entries, err := os.ReadDir(f.path)
	if err != nil || len(entries) > 0 {
		return err
	}
	return errors.Join(os.Chown(f.path, f.owner.uid, f.owner.gid), os.Chmod(f.path, 0o700))
}

// read returns nil for a file that does not exist.
func (f folder) read(name string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(f.path, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// write replaces a file in one step, so that neither a reader nor a crash finds half of it.
func (f folder) write(name string, content []byte) error {
	draft, err := os.CreateTemp(f.path, "."+name)
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chown(f.owner.uid, f.owner.gid), draft.Sync(), draft.Close()); err != nil {
		return fmt.Errorf("writing %s in %s: %w", name, f.path, err)
	}
	return os.Rename(draft.Name(), filepath.Join(f.path, name))
}

// secret returns a file's content, which is fresh if the file did not exist.
func (f folder) secret(name string, fresh []byte) ([]byte, error) {
	if content, err := f.read(name); err != nil || content != nil {
		return content, err
	}
	return fresh, f.write(name, fresh)
}

// share writes a copy of what another folder holds. A copy that differs means that the original was
// lost, and with it the key to the stored Secrets: starting anyway would hide that.
func (f folder) share(name string, content []byte) error {
	kept, err := f.secret(name, content)
	if err == nil && !bytes.Equal(kept, content) {
		return fmt.Errorf("the %s of %s does not match the gateway's credentials: restore the volume gateway-credentials, or start afresh with `make clean`",
			name, filepath.Base(f.path))
	}
	return err
}

// pair writes a new key and certificate unless the certificate exists. The certificate goes last, so
// that an interrupted run leaves none without its key.
func (f folder) pair(certName, keyName string, issue func() (pki.Pair, error)) error {
	if cert, err := f.read(certName); err != nil || cert != nil {
		return err
	}
	pair, err := issue()
	if err != nil {
		return err
	}
	if err := f.write(keyName, pair.Key); err != nil {
		return err
	}
	return f.write(certName, pair.Cert)
}
