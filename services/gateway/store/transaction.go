package store

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// MaxWrites is the most objects that one transaction may change.
	MaxWrites = 10_000
	// maxKeyBytes keeps keys well within what a Postgres index can hold.
	maxKeyBytes = 1024
	// OwnOrigin, as a write's Origin, stands for its own transaction.
	OwnOrigin = -1
)

// Why a transaction was not made.
var (
	ErrGuardFailed = errors.New("something that the transaction relied on has changed")
	ErrClaimTaken  = errors.New("a value that the transaction claims is taken")
	ErrMalformed   = errors.New("the transaction cannot be stored")
	// ErrUnknownOutcome is the exception: the transaction may have been made, or may yet be.
	ErrUnknownOutcome = errors.New("the database stopped answering during the commit, so its outcome is unknown")
)

// Transaction is made whole or not at all.
type Transaction struct {
	Actor string
	// Urgent puts a heartbeat ahead of whatever else is waiting.
	Urgent bool
	Guards []Guard
	Writes []Write
	// Take names unique values that must be free, and Release frees others. No name is in both.
	Take, Release []string
}

// Guard is a condition on the state just before a transaction.
type Guard struct {
	key, until string
	revision   int64
}

// At holds if a key's last change is revision or, for 0, if the key is absent.
func At(key string, revision int64) Guard { return Guard{key: key, revision: revision} }

// Empty holds if no key starts with prefix, which ends in a slash.
func Empty(prefix string) Guard { return Guard{key: prefix, until: PrefixEnd(prefix)} }

// PrefixEnd returns the first key after all that start with prefix, which ends in a slash.
func PrefixEnd(prefix string) string { return strings.TrimSuffix(prefix, "/") + "0" }

// Write changes one key, on condition that it is still at PrevRevision.
type Write struct {
	Key string
	// Body is the new value or, for a deletion, the last state to keep in the log.
	Body    []byte
	Deleted bool
	// PrevRevision is 0 for a creation. PrevBody is not sent: it saves reading the change back.
	PrevRevision int64
	PrevBody     []byte
	// Cause is the revision that led to this write, and Origin the user's transaction that it serves.
	Cause, Origin int64
	// Encrypted keeps the body from anyone who has only the database.
	Encrypted bool
	// Brief changes leave the log within minutes.
	Brief bool
}

// check refuses what would make Postgres raise an error, and so fail a whole batch.
func (t *Transaction) check() error {
	if len(t.Writes) == 0 || len(t.Writes) > MaxWrites {
		return fmt.Errorf("%w: it has %d writes, and may have 1 to %d", ErrMalformed, len(t.Writes), MaxWrites)
	}
	var keys []string
	for _, write := range t.Writes {
		if write.Deleted && write.PrevRevision == 0 {
			return fmt.Errorf("%w: it deletes %q without saying at which revision", ErrMalformed, write.Key)
		}
		keys = append(keys, write.Key)
	}
	errs := []error{checkText(t.Actor), checkNames(keys), checkNames(t.Take, t.Release)}
	for _, guard := range t.Guards {
		errs = append(errs, checkText(guard.key))
	}
	return errors.Join(errs...)
}

func checkNames(lists ...[]string) error {
	seen := map[string]bool{}
	for _, list := range lists {
		for _, name := range list {
			if seen[name] {
				return fmt.Errorf("%w: it names %q twice", ErrMalformed, name)
			}
			seen[name] = true
			if err := checkText(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkText(text string) error {
	if len(text) > maxKeyBytes || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return fmt.Errorf("%w: %.80q is not text of at most %d bytes", ErrMalformed, text, maxKeyBytes)
	}
	return nil
}
