package images

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/distribution/reference"
)

// Ledger is a folder that says which logins each image was pulled with. The nodes of an engine share
// it, as they do the images. Every fact is an empty file whose name is a hash, so they need no lock.
type Ledger string

// intent is the file of a pull under way. It covers the time in which the engine has the image and
// the ledger does not, for good if the agent dies then.
type intent string

func (l Ledger) intend(named reference.Named) (intent, error) {
	if err := os.MkdirAll(l.intents(), 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(l.intents(), hash(named.String())+"-")
	if err != nil {
		return "", err
	}
	return intent(file.Name()), file.Close()
}

// An intent that cannot be removed costs no more than a check with the registry.
func (i intent) withdraw() { _ = os.Remove(string(i)) }

func (l Ledger) record(id string, named reference.Named, as login) error {
	if err := os.MkdirAll(l.folder(id), 0o700); err != nil {
		return err
	}
	for _, proof := range l.proofs(id, named, as) {
		if err := os.WriteFile(proof, nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// knows reports whether a node has pulled the image. What cannot be read may have been pulled.
func (l Ledger) knows(id string) bool {
	_, err := os.Stat(l.folder(id))
	return !errors.Is(err, fs.ErrNotExist)
}

// admits reports whether a pod may use the engine's copy of an image without asking the registry:
// no node has pulled it, or one did with no login, or with one that the pod has.
func (l Ledger) admits(id string, named reference.Named, logins []login) bool {
	// A pull is recorded before its intent goes, so in this order it cannot slip between the two.
	intents, _ := filepath.Glob(filepath.Join(l.intents(), hash(named.String())+"-*"))
	if len(intents) == 0 && !l.knows(id) {
		return true
	}
	return slices.ContainsFunc(append([]login{{}}, logins...), func(as login) bool {
		return slices.ContainsFunc(l.proofs(id, named, as), func(proof string) bool {
			_, err := os.Stat(proof)
			return err == nil
		})
	})
}

// proofs are the files of which any one shows a login's right to an image. That of its Secret lets
// a password be changed while the registry is away.
func (l Ledger) proofs(id string, named reference.Named, as login) []string {
	proofs := []string{filepath.Join(l.folder(id), hash(named.Name(), as.Username, as.Password))}
	if as.secret != "" {
		proofs = append(proofs, filepath.Join(l.folder(id), hash(named.Name(), string(as.secret))))
	}
	return proofs
}

func (l Ledger) intents() string         { return filepath.Join(string(l), "pulling") }
func (l Ledger) folder(id string) string { return filepath.Join(string(l), "pulled", hash(id)) }

func hash(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}
