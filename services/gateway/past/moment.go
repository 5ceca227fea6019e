package past

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

// Moment is a point in the past: a revision or, if that is 0, a time.
type Moment struct {
	Revision int64
	Time     time.Time
}

// ParseMoment reads a revision, an RFC 3339 time, or how long before now. Empty text means now.
func ParseMoment(text string, now time.Time) (Moment, error) {
	if text == "" {
		return Moment{}, nil
	}
	if revision, err := strconv.ParseUint(text, 10, 62); err == nil && revision > 0 {
		return Moment{Revision: int64(revision)}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 && text != "0" {
		return Moment{Time: now.Add(-ago)}, nil
	}
	// The plus of a time zone becomes a space in a query that was typed by hand.
	at, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
	switch {
	case err != nil:
		return Moment{}, apierrors.NewBadRequest(fmt.Sprintf("at must be a revision such as 42, an age such as 10m, or a time such as %s, not %.80q", now.UTC().Format(time.RFC3339), text))
	case at.After(now):
		return Moment{}, apierrors.NewBadRequest(fmt.Sprintf("%s is still to come: it is now %s", text, now.UTC().Format(time.RFC3339)))
	case at.Unix() <= 0:
		return Moment{Time: time.Unix(0, 0)}, nil
	}
	return Moment{Time: at}, nil
}

// Resolve returns the moment with both its revision and, if the log knows it, its time.
func (m Moment) Resolve(ctx context.Context, log *store.Store) (Moment, error) {
	extent, err := log.Extent(ctx)
	switch {
	case err != nil:
		return m, err
	case m.Revision > extent.Revision:
		return m, notYet(m.Revision, extent.Head)
	case m.Revision != 0:
		change, _, err := log.Change(ctx, m.Revision)
		return Moment{m.Revision, change.Time}, err
	case m.Time.IsZero():
		return Moment{Revision: extent.Revision}, nil
	case extent.Since.IsZero() || m.Time.Before(extent.Since):
		return m, Expired(ctx, log, m.Time.UTC().Format(time.RFC3339))
	}
	m.Revision, err = log.RevisionAt(ctx, m.Time)
	return m, err
}

// Objects returns the objects of a kind as they were at a revision, or the one with a name.
func Objects(ctx context.Context, log *store.Store, kind *kinds.Kind, namespace, name string, revision int64) ([]kinds.Object, error) {
	from := replica.Key(kind.Resource(), namespace, name)
	until := from + "\x01"
	if name == "" {
		until = store.PrefixEnd(from)
	}
	records, head, err := log.Past(ctx, from, until, revision)
	switch {
	case err != nil:
		return nil, err
	case revision < head.Floor:
		return nil, Expired(ctx, log, fmt.Sprintf("revision %d", revision))
	case replica.Brief(kind) && revision < head.BriefFloor:
		return nil, apierrors.NewResourceExpired(fmt.Sprintf("changes to Leases are kept for minutes only, and go back to revision %d", head.BriefFloor+1))
	}
	objects := make([]kinds.Object, len(records))
	for i, record := range records {
		if objects[i], err = codec.FromBody(kind, record.Body, record.Revision); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
