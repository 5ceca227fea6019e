package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

const (
	// workers is how many keys of one controller may be on their way to the store at once.
	workers = 16
	// A refused key waits firstRetry, and twice as long each time, up to lastRetry.
	firstRetry = 5 * time.Millisecond
	lastRetry  = time.Minute
)

// loop runs one controller for one term.
type loop struct {
	Controller
	cache   *cache.Cache
	gateway *client.Client
	term    int64
	queue   workqueue.TypedRateLimitingInterface[cache.Ref]

	mu sync.Mutex
	// causes holds, for each queued key, the newest of the changes that queued it.
	causes map[cache.Ref]cache.Stamp
}

func newLoop(controller Controller, objects *cache.Cache, gateway *client.Client, term int64) *loop {
	return &loop{
		Controller: controller, cache: objects, gateway: gateway, term: term,
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[cache.Ref](firstRetry, lastRetry)),
		causes: map[cache.Ref]cache.Stamp{},
	}
}

func (l *loop) notice(s *cache.State, change cache.Change) {
	defer func() {
		if reason := recover(); reason != nil {
			slog.Error("finding the keys of a change failed", "controller", l.Name, "object", change.Ref, "panic", reason, "stack", string(debug.Stack()))
		}
	}()
	for _, key := range l.Keys(s, change) {
		l.blame(key, change.Stamp)
		l.queue.Add(key)
	}
}

func (l *loop) blame(key cache.Ref, cause cache.Stamp) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.causes[key] = cache.Newest(l.causes[key], cause)
}

func (l *loop) takeCause(s *cache.State, key cache.Ref) cache.Stamp {
	l.mu.Lock()
	defer l.mu.Unlock()
	cause := cache.Newest(l.causes[key], s.Stamp(key))
	delete(l.causes, key)
	return cause
}

// work reconciles keys until the queue is shut down. An error means that the term is over.
func (l *loop) work(ctx context.Context) error {
	for {
		key, closed := l.queue.Get()
		if closed || ctx.Err() != nil {
			return ctx.Err()
		}
		err := l.reconcile(ctx, key)
		l.queue.Done(key)
		if err != nil {
			return err
		}
	}
}

func (l *loop) reconcile(ctx context.Context, key cache.Ref) error {
	plan, cause, err := l.plan(key)
	done := err == nil
	if err != nil {
		slog.Error("a plan failed", "controller", l.Name, "key", key, "error", err)
	} else if done, err = l.carryOut(ctx, key, plan.Steps, cause); err != nil {
		return err
	}
	if done {
		l.queue.Forget(key)
	} else {
		l.blame(key, cause)
		l.queue.AddRateLimited(key)
	}
	if plan.Again > 0 {
		l.queue.AddAfter(key, plan.Again)
	}
	if plan.Fetch != nil {
		go l.fetch(ctx, key, plan.Fetch)
	}
	return nil
}

func (l *loop) fetch(ctx context.Context, key cache.Ref, fetch func(context.Context)) {
	defer func() {
		if reason := recover(); reason != nil {
			slog.Error("a fetch failed", "controller", l.Name, "key", key, "panic", reason, "stack", string(debug.Stack()))
		}
	}()
	fetch(ctx)
	l.queue.Add(key)
}

func (l *loop) plan(key cache.Ref) (plan Plan, cause cache.Stamp, err error) {
	// One object that trips a plan must not take every controller down with it.
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("panic: %v\n%s", reason, debug.Stack())
		}
	}()
	l.cache.Read(func(s *cache.State) {
		cause = l.takeCause(s, key)
		plan = l.Plan(s, key, time.Now())
	})
	return plan, cause, nil
}

// carryOut commits steps, and reports whether all were accepted. It returns only when the cache
// shows their results, which is what keeps the next plan from making them again.
func (l *loop) carryOut(ctx context.Context, key cache.Ref, steps []Step, cause cache.Stamp) (bool, error) {
	if len(steps) == 0 {
		return true, nil
	}
	transactions := stamped(steps, cause)
	outcomes, err := l.gateway.Commit(ctx, l.term, transactions...)
	if err != nil {
		return false, err
	}

	accepted := true
	var reached int64
	var complaints Plan
	for i, outcome := range outcomes {
		reached = max(reached, outcome.Revision)
		l.log(key, transactions[i], outcome)
		if outcome.Refusal == nil {
			continue
		}
		accepted = false
		// Like steps are refused alike, so the first speaks for all.
		if tell := steps[i].Refused; tell != nil && !client.IsStale(outcome.Refusal) && complaints.Steps == nil {
			complaints.Do(tell(outcome.Refusal)...)
		}
	}
	if _, err := l.carryOut(ctx, key, complaints.Steps, cause); err != nil {
		return false, err
	}
	return accepted, l.cache.Reach(ctx, reached)
}

// stamped returns the steps' transactions, with cause on each write that names none itself.
func stamped(steps []Step, cause cache.Stamp) [][]client.Write {
	transactions := make([][]client.Write, len(steps))
	for i, step := range steps {
		for _, write := range step.Writes {
			transactions[i] = append(transactions[i], write.Because(cmp.Or(write.Cause, cause)))
		}
	}
	return transactions
}

func (l *loop) log(key cache.Ref, writes []client.Write, outcome client.Outcome) {
	switch {
	case outcome.Refusal == nil:
		slog.Info(writes[0].String(), "controller", l.Name, "revision", outcome.Revision, "cause", writes[0].Cause.Revision)
	case client.IsStale(outcome.Refusal):
		slog.Debug("the plan was out of date", "controller", l.Name, "key", key, "error", outcome.Refusal)
	default:
		slog.Warn("refused: "+writes[0].String(), "controller", l.Name, "key", key, "error", outcome.Refusal)
	}
}
