package store_test

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/gateway/testbed"
)

// loseLaterChanges returns what takes a database back to where it is now, as a restore would.
func loseLaterChanges(t *testing.T, database string) func() {
	testbed.Exec(t, database, `CREATE TABLE backup AS TABLE head`)
	return func() {
		testbed.Exec(t, database, `DELETE FROM head; INSERT INTO head TABLE backup;
			DELETE FROM objects WHERE revision > (SELECT revision FROM head);
			DELETE FROM changes WHERE revision > (SELECT revision FROM head);
			DELETE FROM batches WHERE revision > (SELECT revision FROM head)`)
	}
}

func TestAnOlderDatabaseIsNoticedByAGatewayThatNeverSawTheNewer(t *testing.T) {
	t.Parallel()
	config := store.Config{URL: testbed.Database(t), WrappingKeys: wrappingKey, WitnessDir: t.TempDir()}
	first := openAs(t, config)
	kept := commit(t, first, put("/r/kept", 0, ""))
	bystander := openAs(t, config)
	if head, err := bystander.Head(t.Context()); err != nil || head.Revision != kept {
		t.Fatalf("a start on the same history led to %+v (%v)", head, err)
	}
	restore := loseLaterChanges(t, config.URL)
	served := commit(t, first, put("/r/lost", 0, ""))
	restore()

	if next := commit(t, openAs(t, config), put("/r/other", 0, "")); next <= served {
		t.Errorf("revision %d was given out after %d", next, served)
	}
	if head, err := bystander.Head(t.Context()); err != nil || head.Floor <= served {
		t.Errorf("the head is %+v (%v), and revision %d was served", head, err, served)
	}
}

func TestAGatewayThatReconnectsReusesNoRevisionOfAnother(t *testing.T) {
	t.Parallel()
	config := store.Config{URL: testbed.Database(t), WrappingKeys: wrappingKey, WitnessDir: t.TempDir()}
	ahead, behind := openAs(t, config), openAs(t, config)
	restore := loseLaterChanges(t, config.URL)
	served := commit(t, ahead, put("/r/lost", 0, ""))
	restore()
	testbed.Exec(t, config.URL, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
		WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'`)
	if next := commit(t, behind, put("/r/other", 0, "")); next <= served {
		t.Errorf("revision %d was given out after %d", next, served)
	}
}

func TestWhatWaitingWouldNotMendIsNamedAtStart(t *testing.T) {
	t.Parallel()
	changed := func(change func(*url.URL)) string {
		address, err := url.Parse(testbed.Database(t))
		testbed.Must(t, err)
		change(address)
		return address.String()
	}
	damaged, foreign := testbed.Database(t), testbed.Database(t)
	open(t, damaged)
	testbed.Exec(t, damaged, `DROP TABLE data_keys`)
	testbed.Exec(t, foreign, `CREATE TABLE orders ()`)
	for want, database := range map[string]string{
		`relation "data_keys" does not exist`: damaged,
		`it has the table "orders"`:           foreign,
		`database "absent" does not exist`:    changed(func(u *url.URL) { u.Path = "absent" }),
		`password authentication failed`:      changed(func(u *url.URL) { u.User = url.UserPassword(u.User.Username(), "wrong") }),
	} {
		_, err := store.Open(t.Context(), store.Config{URL: database, WrappingKeys: wrappingKey})
		if err == nil || errors.Is(err, store.ErrUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a lasting refusal with %q", err, want)
		}
	}
}

func TestACommitIsFlushedEvenOnAServerTunedForSpeed(t *testing.T) {
	t.Parallel()
	database := testbed.Database(t)
	testbed.Exec(t, database, `DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET synchronous_commit = off', current_database()); END $$`)
	s := open(t, database)
	testbed.Exec(t, database, `ALTER TABLE objects ADD CHECK (current_setting('synchronous_commit') = 'on')`)
	commit(t, s, put("/r/1", 0, ""))
}

func TestACommitThatPostgresRefusesIsNeitherMadeNorInDoubt(t *testing.T) {
	t.Parallel()
	database := testbed.Database(t)
	s := open(t, database)
	testbed.Exec(t, database, `ALTER TABLE changes ADD CHECK (key <> '/r/2')`)
	_, err := s.Commit(t.Context(), store.Transaction{Writes: []store.Write{put("/r/1", 0, ""), put("/r/2", 0, "")}})
	if keys := keysOf(t, s, "/r/"); !errors.Is(err, store.ErrUnavailable) || len(keys) > 0 {
		t.Errorf("got %v, and the keys %q", err, keys)
	}
}
