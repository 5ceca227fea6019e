package store

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// pending is a transaction on its way to the database.
type pending struct {
	Transaction
	// sealed holds each write's body in its stored form.
	sealed [][]byte
	size   int
	done   chan struct{}
	first  int64
	err    error
}

// batch is the transactions that share one commit.
type batch struct {
	id           int64
	transactions []*pending
	statement    string
}

func newBatch(transactions []*pending) *batch {
	return &batch{id: 1 + rand.Int64N(1<<62), transactions: transactions, statement: statementFor(transactions)}
}

const (
	batchParameters   = `($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)`
	commitBatch       = `SELECT revision, time, outcomes FROM commit_batch` + batchParameters
	commitIndependent = `SELECT revision, time, outcomes FROM commit_independent` + batchParameters
	commitSingle      = `SELECT revision, time, outcomes FROM commit_single($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)`
	// fewWrites take less time one by one than the larger statements of commit_independent take to start.
	fewWrites = 3
)

// statementFor chooses between the ways to make a batch, which have the same result.
func statementFor(transactions []*pending) string {
	if t := transactions[0]; len(transactions) == 1 && len(t.Writes) == 1 && len(t.Take)+len(t.Release) == 0 {
		return commitSingle
	}
	writers := map[string]*pending{}
	for _, t := range transactions {
		if len(t.Take)+len(t.Release) > 0 {
			return commitBatch
		}
		for _, w := range t.Writes {
			if writers[w.Key] != nil {
				return commitBatch
			}
			writers[w.Key] = t
		}
	}
	if len(writers) <= fewWrites {
		return commitBatch
	}
	written := slices.Sorted(maps.Keys(writers))
	for _, t := range transactions {
		for _, g := range t.Guards {
			next, exact := slices.BinarySearch(written, g.key)
			if exact && writers[g.key] != t || next < len(written) && written[next] < g.until {
				return commitBatch
			}
		}
	}
	return commitIndependent
}

// receipt is the database's answer to a batch.
type receipt struct {
	revision int64
	time     time.Time
	outcomes []int64
}

// refusals are the meanings of commit_batch's negative outcomes.
var refusals = map[int64]error{-1: ErrGuardFailed, -2: ErrClaimTaken}

// arguments lays the batch out as its statement takes it.
func (b *batch) arguments(seen position) []any {
	if b.statement == commitSingle {
		return b.singleArguments(seen)
	}
	var (
		tActor, gKey, gUntil, wKey, cName []string
		tGuards, tWrites, tClaims         pgtype.FlatArray[int]
		gRevision, wPrev, wCause, wOrigin []int64
		wDeleted, wBrief, cTake           pgtype.FlatArray[bool]
		wBody                             pgtype.FlatArray[[]byte]
	)
	guard := func(g Guard) {
		gKey, gUntil, gRevision = append(gKey, g.key), append(gUntil, g.until), append(gRevision, g.revision)
	}
	for _, t := range b.transactions {
		for _, g := range t.Guards {
			guard(g)
		}
		for _, w := range t.Writes {
			guard(At(w.Key, w.PrevRevision))
			wKey, wPrev = append(wKey, w.Key), append(wPrev, w.PrevRevision)
			wDeleted, wBrief = append(wDeleted, w.Deleted), append(wBrief, w.Brief)
			wCause, wOrigin = append(wCause, w.Cause), append(wOrigin, w.Origin)
		}
		wBody = append(wBody, t.sealed...)
		for _, name := range t.Take {
			cName, cTake = append(cName, name), append(cTake, true)
		}
		for _, name := range t.Release {
			cName, cTake = append(cName, name), append(cTake, false)
		}
		tActor = append(tActor, t.Actor)
		tGuards, tWrites = append(tGuards, len(gKey)), append(tWrites, len(wKey))
		tClaims = append(tClaims, len(cName))
	}
	return []any{
		b.id, seen.revision, seen.batch,
		tActor, tGuards, tWrites, tClaims,
		gKey, gUntil, gRevision,
		wKey, wPrev, wBody, wDeleted, wBrief, wCause, wOrigin,
		cName, cTake,
	}
}

func (b *batch) singleArguments(seen position) []any {
	t := b.transactions[0]
	var gKey, gUntil []string
	var gRevision []int64
	for _, g := range t.Guards {
		gKey, gUntil, gRevision = append(gKey, g.key), append(gUntil, g.until), append(gRevision, g.revision)
	}
	w := t.Writes[0]
	return []any{
		b.id, seen.revision, seen.batch, t.Actor,
		gKey, gUntil, gRevision,
		w.Key, w.PrevRevision, t.sealed[0], w.Deleted, w.Brief, w.Cause, w.Origin,
	}
}

// settle gives each transaction its outcome, and returns the changes as the log now has them.
func (b *batch) settle(r receipt) []Change {
	var changes []Change
	for i, t := range b.transactions {
		if t.err = refusals[r.outcomes[i]]; t.err != nil {
			continue
		}
		t.first = r.outcomes[i]
		for j, w := range t.Writes {
			if w.Origin == OwnOrigin {
				w.Origin = t.first
			}
			changes = append(changes, Change{
				Record:      Record{Key: w.Key, Revision: t.first + int64(j), Origin: w.Origin, Body: w.Body},
				Transaction: t.first, Time: r.time, Actor: t.Actor, Cause: w.Cause,
				Deleted: w.Deleted, PrevRevision: w.PrevRevision, PrevBody: w.PrevBody,
			})
		}
	}
	return changes
}
