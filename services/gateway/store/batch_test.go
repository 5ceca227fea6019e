package store_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/gateway/testbed"
)

// someTransaction is mostly right about the revisions that keys are at.
func someTransaction(random *rand.Rand, at map[string]int64) store.Transaction {
	key := func() (string, int64) {
		key := fmt.Sprintf("/r/%d/%d", random.IntN(40), random.IntN(3))
		if random.IntN(40) == 0 {
			return key, at[key] + 1
		}
		return key, at[key]
	}
	t := store.Transaction{Actor: fmt.Sprint("actor ", random.Int())}
	written := map[string]bool{}
	for range 1 + random.IntN(3) {
		if name, prev := key(); !written[name] {
			written[name] = true
			t.Writes = append(t.Writes, store.Write{
				Key: name, PrevRevision: prev, Body: fmt.Append(nil, random.Int()), Deleted: prev != 0 && random.IntN(2) == 0,
				Cause: random.Int64N(9), Origin: random.Int64N(3) + store.OwnOrigin, Brief: random.IntN(4) == 0,
			})
		}
	}
	switch random.IntN(8) {
	case 0:
		t.Guards = append(t.Guards, store.Empty(fmt.Sprintf("/r/%d/", random.IntN(60))))
	case 1, 2:
		t.Guards = append(t.Guards, store.At(key()))
	}
	return t
}

func TestABatchComesToWhatItsTransactionsWouldInTurn(t *testing.T) {
	t.Parallel()
	together, inTurn := open(t, testbed.Database(t)), open(t, testbed.Database(t))
	random, at := rand.New(rand.NewPCG(1, 2)), map[string]int64{}
	// ways counts the batches by whether they were independent, and whether all of one was made.
	ways := map[[2]bool]int{}
	for range 200 {
		batch := make([]store.Transaction, 1+random.IntN(6))
		for i := range batch {
			batch[i] = someTransaction(random, at)
		}
		firsts, independent, err := together.CommitTogether(t.Context(), batch)
		testbed.Must(t, err)
		whole := true
		for i, transaction := range batch {
			first, err := inTurn.Commit(t.Context(), transaction)
			if first != firsts[i] || err != nil && !errors.Is(err, store.ErrGuardFailed) {
				t.Fatalf("transaction %d of %+v got revision %d, and by itself %d and %v", i, batch, firsts[i], first, err)
			}
			if err != nil {
				whole = false
				continue
			}
			for j, write := range transaction.Writes {
				if at[write.Key] = first + int64(j); write.Deleted {
					delete(at, write.Key)
				}
			}
		}
		ways[[2]bool{independent, whole}]++
	}
	if len(ways) != 4 {
		t.Errorf("not every way through a batch was taken: %v", ways)
	}

	contents := func(s *store.Store) ([]store.Record, []store.Change) {
		records, _, err := s.Load(t.Context(), "/r/")
		testbed.Must(t, err)
		page, err := s.Changes(t.Context(), "/r/", 1, 10_000)
		testbed.Must(t, err)
		for i := range page.Changes {
			page.Changes[i].Time = time.Time{}
		}
		return records, page.Changes
	}
	records, changes := contents(together)
	wantRecords, wantChanges := contents(inTurn)
	if len(changes) < 500 || !reflect.DeepEqual(records, wantRecords) || !reflect.DeepEqual(changes, wantChanges) {
		t.Errorf("the batches left %d objects and %d changes, which differ from the %d and %d of their transactions", len(records), len(changes), len(wantRecords), len(wantChanges))
	}
}
