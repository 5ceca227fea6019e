package store_test

import (
	"testing"

	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/gateway/testbed"
)

func secret(key string) store.Write {
	return store.Write{Key: key, Body: []byte("in " + key), Encrypted: true}
}

func wantReadable(t *testing.T, s *store.Store, keys ...string) {
	t.Helper()
	for _, key := range keys {
		if record, _, err := s.Get(t.Context(), key); err != nil || string(record.Body) != "in "+key {
			t.Errorf("%s reads %q (%v)", key, record.Body, err)
		}
	}
}

func TestAfterARotationOnlyTheNewKeyOpensTheDatabase(t *testing.T) {
	t.Parallel()
	database, file := testbed.Database(t), keys(1)
	current := func() ([]byte, error) { return file() }
	first, second := openWith(t, database, current), openWith(t, database, current)
	commit(t, first, secret("/r/before"))

	file = keys(2, 1)
	testbed.Must(t, first.KeepKeys(t.Context()))
	commit(t, first, secret("/r/after"))
	// The second has not been told.
	commit(t, second, secret("/r/meanwhile"))
	wantReadable(t, second, "/r/before", "/r/after")
	testbed.Must(t, second.KeepKeys(t.Context()))
	testbed.Exec(t, database, `DO $$ BEGIN ASSERT (SELECT count(*) FROM data_keys) = 2; END $$`)

	wantReadable(t, openWith(t, database, keys(2)), "/r/before", "/r/meanwhile", "/r/after")
	if _, err := store.Open(t.Context(), store.Config{URL: database, WrappingKeys: keys(1)}); err == nil {
		t.Error("the old key still opens the database")
	}
}

func TestADataKeyThatARestoreHasLostIsPutBack(t *testing.T) {
	t.Parallel()
	database, file := testbed.Database(t), keys(1)
	s := openWith(t, database, func() ([]byte, error) { return file() })
	testbed.Exec(t, database, `CREATE TABLE old_keys AS TABLE data_keys; CREATE TABLE old_head AS TABLE head`)
	file = keys(2, 1)
	testbed.Must(t, s.KeepKeys(t.Context()))
	commit(t, s, secret("/r/lost"))

	testbed.Exec(t, database, `TRUNCATE data_keys, head, objects, changes, batches; INSERT INTO data_keys TABLE old_keys; INSERT INTO head TABLE old_head`)
	_, err := s.Head(t.Context())
	testbed.Must(t, err)
	commit(t, s, secret("/r/later"))
	wantReadable(t, openWith(t, database, keys(2)), "/r/later")
}
