package views

import (
	"sort"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/service"
)

const (
	// A view's changes can be refilled for this long, or up to this size.
	keepAge   = time.Minute
	keepBytes = 16 << 20
	// messageBytes stays clear of the 1 MB that NATS allows.
	messageBytes = 768 << 10
	refillBytes  = 4 << 20
)

var secrets = replica.Prefix(kinds.Secret.Resource(), "")

// entry is what one transaction changed in a view.
type entry struct {
	through int64
	// shown shares its bodies with the replica. Their managedFields are cut as they are sent.
	shown  []sighting
	time   time.Time
	size   int
	secret bool
}

// view is the recent history of what one lens shows.
type view struct {
	subject string
	ended   chan struct{}
	// The lock of Views guards these two.
	lens    lens
	readers int

	mu sync.Mutex
	// entries has everything in the revisions (since, through].
	entries        []entry
	size           int
	since, through int64
	// due is the newest revision that readers should hear of without waiting for a heartbeat.
	due  int64
	news service.Signal
}

func newView(subject string, l lens, revision int64) *view {
	return &view{subject: subject, ended: make(chan struct{}), lens: l, since: revision, through: revision}
}

// record moves the view past one transaction.
func (v *view) record(shown []sighting, through int64) {
	next := entry{through: through, shown: shown, time: time.Now()}
	for i, s := range shown {
		next.secret = next.secret || s.form == whole && strings.HasPrefix(s.Key, secrets)
		shown[i] = s.trimmed()
		next.size += shown[i].size()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(shown) > 0 {
		v.entries, v.size, v.due = append(v.entries, next), v.size+next.size, max(v.due, through)
	}
	if v.due > v.through {
		v.news.Raise()
	}
	v.through = through
	for len(v.entries) > 0 && (v.size > keepBytes && len(v.entries) > 1 || next.time.Sub(v.entries[0].time) > keepAge) {
		v.since, v.size = v.entries[0].through, v.size-v.entries[0].size
		v.entries[0] = entry{}
		v.entries = v.entries[1:]
	}
}

func (v *view) flush(revision int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if revision > v.due {
		v.due = revision
		v.news.Raise()
	}
}

// await returns when there is news after a cursor, or silence has passed.
func (v *view) await(cancel <-chan struct{}, cursor int64, silence time.Duration) {
	heartbeat := time.NewTimer(silence)
	defer heartbeat.Stop()
	for {
		news := v.news.Next()
		v.mu.Lock()
		ready := min(v.due, v.through) > cursor
		v.mu.Unlock()
		if ready {
			return
		}
		select {
		case <-news:
			continue
		case <-heartbeat.C:
		case <-v.ended:
		case <-cancel:
		}
		return
	}
}

// after returns the transactions that follow a cursor: as many as fit in limit, and at least one.
// private says that they must not go over NATS.
func (v *view) after(cursor int64, limit int) (interval *wherryv1.Interval, private bool, err error) {
	entries, through, err := v.take(cursor, limit)
	interval = &wherryv1.Interval{From: cursor, To: through}
	for _, e := range entries {
		for _, s := range e.shown {
			interval.Changes = append(interval.Changes, s.change(e.through))
		}
		private = private || e.secret || e.size > limit
	}
	return interval, private || err != nil, err
}

// take returns the entries for after, and the revision that they lead to.
func (v *view) take(cursor int64, limit int) (entries []entry, through int64, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if cursor < v.since {
		return nil, v.through, ErrGone
	}
	for i, e := range v.entries[sort.Search(len(v.entries), func(i int) bool { return v.entries[i].through > cursor }):] {
		if limit -= e.size; i > 0 && limit < 0 {
			return entries, entries[i-1].through, nil
		}
		entries = append(entries, e)
	}
	return entries, max(cursor, v.through), nil
}

// run publishes the view until it ends. Changes that arrive during one message share the next.
func (v *view) run(name string, publish func(subject string, message []byte)) {
	v.mu.Lock()
	cursor := v.since
	v.mu.Unlock()
	for pace, silence := feed.NewPace(), feed.Heartbeat; ; {
		time.Sleep(pace.Reserve().Delay())
		v.await(nil, cursor, silence)
		select {
		case <-v.ended:
			return
		default:
		}
		interval, private, _ := v.after(cursor, messageBytes)
		if private {
			interval.Changes, interval.Fetch = nil, true
		}
		// Only a name that is not UTF-8 could fail here, and the store holds none.
		if message, err := proto.Marshal(interval); err == nil {
			publish(v.subject, message)
		}
		cursor, silence = interval.GetTo(), feed.SilenceAfter(name, interval)
	}
}
