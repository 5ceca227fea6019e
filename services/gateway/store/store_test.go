package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/gateway/testbed"
)

var wrappingKey = keys(7)

// keys returns wrapping keys that are each one byte, repeated.
func keys(each ...byte) func() ([]byte, error) {
	var all []byte
	for _, b := range each {
		all = append(all, bytes.Repeat([]byte{b}, 32)...)
	}
	return func() ([]byte, error) { return all, nil }
}

func open(t *testing.T, database string) *store.Store { return openWith(t, database, wrappingKey) }

func openWith(t *testing.T, database string, wrappingKeys func() ([]byte, error)) *store.Store {
	t.Helper()
	return openAs(t, store.Config{URL: database, WrappingKeys: wrappingKeys})
}

func openAs(t *testing.T, config store.Config) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), config)
	testbed.Must(t, err)
	var running sync.WaitGroup
	running.Go(func() { s.Run(t.Context(), func([]store.Change) {}) })
	t.Cleanup(func() { running.Wait(); s.Close() })
	return s
}

func put(key string, prev int64, body string) store.Write {
	return store.Write{Key: key, PrevRevision: prev, Body: []byte(body)}
}

func commit(t *testing.T, s *store.Store, writes ...store.Write) int64 {
	t.Helper()
	first, err := s.Commit(t.Context(), store.Transaction{Actor: "test", Writes: writes})
	testbed.Must(t, err)
	return first
}

func keysOf(t *testing.T, s *store.Store, prefix string) (keys []string) {
	t.Helper()
	records, _, err := s.Load(t.Context(), prefix)
	testbed.Must(t, err)
	for _, record := range records {
		keys = append(keys, record.Key)
	}
	return keys
}

func TestATransactionIsMadeWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	s := open(t, testbed.Database(t))
	at, err := s.Commit(t.Context(), store.Transaction{
		Writes: []store.Write{put("/r/a/1", 0, "x")}, Take: []string{"port/1"},
	})
	testbed.Must(t, err)

	for name, c := range map[string]struct {
		store.Transaction
		want error
	}{
		"a key that has moved":       {store.Transaction{Guards: []store.Guard{store.At("/r/a/1", at+1)}}, store.ErrGuardFailed},
		"a key that is not absent":   {store.Transaction{Guards: []store.Guard{store.At("/r/a/1", 0)}}, store.ErrGuardFailed},
		"a prefix that is not empty": {store.Transaction{Guards: []store.Guard{store.Empty("/r/a/")}}, store.ErrGuardFailed},
		"a second creation":          {store.Transaction{Writes: []store.Write{put("/r/a/1", 0, "y")}}, store.ErrGuardFailed},
		"a taken claim":              {store.Transaction{Take: []string{"port/1"}}, store.ErrClaimTaken},
		"a key with a NUL":           {store.Transaction{Writes: []store.Write{put("/r/a/\x00", 0, "y")}}, store.ErrMalformed},
		"one key twice":              {store.Transaction{Writes: []store.Write{put("/r/b/1", 0, "y")}}, store.ErrMalformed},
	} {
		c.Writes = append([]store.Write{put("/r/b/1", 0, "x")}, c.Writes...)
		if _, err := s.Commit(t.Context(), c.Transaction); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if keys := keysOf(t, s, "/r/"); !slices.Equal(keys, []string{"/r/a/1"}) {
		t.Errorf("refused transactions left %q", keys)
	}
	if next := commit(t, s, put("/r/b/1", 0, "\x00")); next != at+1 {
		t.Errorf("refused transactions used up revisions: %d follows %d", next, at)
	}
}

func TestAPrefixIsNeverAPattern(t *testing.T) {
	t.Parallel()
	s := open(t, testbed.Database(t))
	commit(t, s, put("/r/a_b/1", 0, ""), put("/r/axb/1", 0, ""), put("/r/a_b-c/1", 0, ""), put("/r/a_b0/1", 0, ""), put("/r/a%/1", 0, ""))
	for _, prefix := range []string{"/r/a_b/", "/r/a%/"} {
		if keys := keysOf(t, s, prefix); !slices.Equal(keys, []string{prefix + "1"}) {
			t.Errorf("%s holds %q", prefix, keys)
		}
	}
}

func TestRacesAcrossStoresHaveOneWinnerAndLeaveNoGap(t *testing.T) {
	t.Parallel()
	database := testbed.Database(t)
	stores := []*store.Store{open(t, database), open(t, database)}
	start := commit(t, stores[0], put("/r/start", 0, ""))

	const contests, rivals = 50, 6
	var won atomic.Int64
	var racing sync.WaitGroup
	for i := range contests * rivals {
		racing.Go(func() {
			contest := i / rivals
			transaction := store.Transaction{Writes: []store.Write{put(fmt.Sprint("/r/own/", i), 0, ""), put(fmt.Sprint("/r/prize/", contest), 0, "")}}
			if contest%2 == 0 {
				transaction.Writes[1].Key, transaction.Take = fmt.Sprint("/r/other/", i), []string{fmt.Sprint(contest)}
			}
			switch _, err := stores[i%2].Commit(t.Context(), transaction); {
			case err == nil:
				won.Add(1)
			case !errors.Is(err, store.ErrGuardFailed) && !errors.Is(err, store.ErrClaimTaken):
				t.Error(err)
			}
		})
	}
	racing.Wait()
	page, err := stores[1].Changes(t.Context(), "/r/", start, 10_000)
	testbed.Must(t, err)
	if won.Load() != contests || len(page.Changes) != 2*contests {
		t.Fatalf("%d contests had %d winners and %d changes", contests, won.Load(), len(page.Changes))
	}
	for i, change := range page.Changes {
		if change.Revision != start+1+int64(i) || change.Transaction != start+1+int64(i-i%2) {
			t.Fatalf("change %d has revision %d in transaction %d", i, change.Revision, change.Transaction)
		}
	}
}

func TestAPageEndsWhereATransactionDoes(t *testing.T) {
	t.Parallel()
	s := open(t, testbed.Database(t))
	first := commit(t, s, put("/r/1", 0, ""), put("/r/2", 0, ""), put("/r/3", 0, ""))
	commit(t, s, put("/r/4", 0, ""))
	page, err := s.Changes(t.Context(), "/r/", first-1, 1)
	if err != nil || len(page.Changes) != 3 || page.Through != first+2 {
		t.Errorf("got %d changes through %d (%v), want 3 through %d", len(page.Changes), page.Through, err, first+2)
	}
}

func TestAnEncryptedBodyNeedsTheOutsideKey(t *testing.T) {
	t.Parallel()
	database := testbed.Database(t)
	s := open(t, database)
	write := store.Write{Key: "/r/secret", Body: []byte("swordfish"), Encrypted: true}
	write.PrevRevision = commit(t, s, write)
	commit(t, s, write)
	testbed.Exec(t, database, `DO $$ BEGIN ASSERT (SELECT count(*) FROM changes) = 2; ASSERT NOT EXISTS (
		SELECT FROM (SELECT body FROM objects UNION ALL SELECT body FROM changes UNION ALL SELECT prev_body FROM changes) AS b
		WHERE position('swordfish' IN body) > 0); END $$`)

	page, err := open(t, database).Changes(t.Context(), "/r/", write.PrevRevision, 1)
	if err != nil || string(page.Changes[0].Body) != "swordfish" || string(page.Changes[0].PrevBody) != "swordfish" {
		t.Errorf("a second store read %+v (%v)", page.Changes, err)
	}
	if _, err := store.Open(t.Context(), store.Config{URL: database, WrappingKeys: keys(0)}); err == nil || errors.Is(err, store.ErrUnavailable) {
		t.Errorf("opening with another key: got %v, want a lasting refusal", err)
	}
}

func TestRetention(t *testing.T) {
	t.Parallel()
	s := open(t, testbed.Database(t))
	keep := store.Retention{Age: 24 * time.Hour, Bytes: 1 << 30, BriefAge: time.Minute}
	logAfter := func(hours int) (bodies string, head store.Head) {
		testbed.Must(t, s.Trim(t.Context(), keep, time.Now().Add(time.Duration(hours)*time.Hour)))
		page, err := s.Changes(t.Context(), "/r/", 0, 100)
		testbed.Must(t, err)
		for _, change := range page.Changes {
			bodies += fmt.Sprintf("%s>%s ", change.PrevBody, change.Body)
		}
		return strings.TrimSpace(bodies), page.Head
	}
	old := commit(t, s, put("/r/a", 0, "old"))
	lease := commit(t, s, store.Write{Key: "/r/lease", Body: []byte("beat"), Brief: true})
	if got, head := logAfter(2); got != ">old" || head.BriefFloor != lease || head.Floor >= old {
		t.Errorf("after two hours the log is %q at %+v", got, head)
	}
	newer := commit(t, s, put("/r/a", old, "new"))
	if got, head := logAfter(27); got != "old>new" || head.Floor != old {
		t.Errorf("after a day the log is %q at %+v", got, head)
	}
	keep.Bytes = 1
	if got, head := logAfter(27); got != "" || head.Floor != newer {
		t.Errorf("past its size the log is %q at %+v", got, head)
	}
	if keys := keysOf(t, s, "/r/"); len(keys) != 2 {
		t.Errorf("trimming left the objects %q", keys)
	}
}

func TestADatabaseThatLostChangesBeginsANewEpoch(t *testing.T) {
	t.Parallel()
	database := testbed.Database(t)
	s := open(t, database)
	commit(t, s, put("/r/kept", 0, ""))
	testbed.Exec(t, database, `CREATE TABLE backup AS TABLE head`)
	served := commit(t, s, put("/r/lost", 0, ""))
	testbed.Exec(t, database, `DELETE FROM head; INSERT INTO head TABLE backup; DELETE FROM objects WHERE key = '/r/lost';
		DELETE FROM changes WHERE key = '/r/lost'; DELETE FROM batches WHERE id <> (SELECT batch FROM head)`)
	// Another gateway, which never saw the lost change, gives its revision to something else.
	commit(t, open(t, database), put("/r/other", 0, ""))

	head, err := s.Head(t.Context())
	if err != nil || head.Floor <= served || head.Revision < head.Floor {
		t.Fatalf("the head is %+v (%v), and revision %d was served", head, err, served)
	}
	if next := commit(t, s, put("/r/lost", 0, "")); next != head.Revision+1 {
		t.Errorf("the next revision is %d, want %d", next, head.Revision+1)
	}
}

func TestACommitWhoseAnswerIsLostIsMadeOnce(t *testing.T) {
	t.Parallel()
	database := testbed.Database(t)
	link := testbed.NewLink(t, database)
	s := open(t, link.URL)
	before := commit(t, s, put("/r/1", 0, ""))
	link.CutAtAnswerTo("/r/2")
	if got := commit(t, s, put("/r/2", 0, "")); got != before+1 || link.Cuts() != 1 {
		t.Errorf("got revision %d after %d cuts, want %d after 1", got, link.Cuts(), before+1)
	}
	if head, err := s.Head(t.Context()); err != nil || head.Revision != before+1 {
		t.Errorf("the head is %+v (%v)", head, err)
	}
}

func TestAMissingDatabaseIsUnavailable(t *testing.T) {
	t.Parallel()
	link := testbed.NewLink(t, testbed.Database(t))
	link.Close()
	if _, err := store.Open(context.Background(), store.Config{URL: link.URL, WrappingKeys: wrappingKey}); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("got %v, want ErrUnavailable", err)
	}
}
