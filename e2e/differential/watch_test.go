package differential

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// watch is one watch on each server. Events are read as they come, because a slow reader is dropped.
type watch struct {
	request request
	events  both[chan object]
	stop    context.CancelFunc
}

func (t *trial) watch(build func(side) request) *watch {
	ctx, stop := context.WithCancel(t.Context())
	w := &watch{request: build(peer), stop: stop}
	for _, s := range sides {
		response, err := s.open(ctx, build(s))
		must(t.T, err)
		events := make(chan object, 1000)
		w.events[s] = events
		go func() {
			defer close(events)
			defer response.Body.Close()
			for decoder := json.NewDecoder(response.Body); ; {
				var event object
				if decoder.Decode(&event) != nil {
					return
				}
				events <- event
			}
		}()
	}
	return w
}

// compareEvents compares what a watch brings, up to and with the event that last picks out.
// Unless they are ordered, only those of each object have to come in the same order.
func (t *trial) compareEvents(step string, w *watch, ordered bool, last func(event object) bool) {
	t.Helper()
	var outlines both[object]
	details := w.request.String()
	for _, s := range sides {
		var events list
		details += fmt.Sprintf("\n%s saw:", s)
		for done := false; !done; {
			select {
			case event, open := <-w.events[s]:
				done = !open || last(event)
				// When a server sends a plain bookmark is its own affair.
				if open && (done || event["type"] != "BOOKMARK") {
					events = append(events, event)
					details += fmt.Sprint(" ", event["type"], " ", dig[string](event, "object", "metadata", "name"))
				}
			case <-time.After(patience):
				t.Fatalf("%s: the last event did not come: %s", step, details)
			}
		}
		var bookmark any
		if end := len(events) - 1; end >= 0 && dig[string](events[end], "type") == "BOOKMARK" {
			events, bookmark = events[:end], events[end]
		}
		if !ordered {
			slices.SortStableFunc(events, byObjectName)
		}
		if s == peer && t.kind == "Pod" {
			events = slices.DeleteFunc(events, marksInPassing)
		}
		outlines[s] = object{"events": events, "bookmark": bookmark}
	}
	totals.events.Add(int64(len(dig[list](outlines[peer], "events"))))
	if found := t.compare(outlines); len(found) > 0 {
		t.report(step, details, found)
	}
}

// marksInPassing tells the event by which the peer marks a pod that the same request removes.
func marksInPassing(event any) bool {
	metadata := dig[object](event, "object", "metadata")
	return dig[string](event, "type") == "MODIFIED" && metadata["deletionGracePeriodSeconds"] == 0. && metadata["finalizers"] == nil
}

func byObjectName(a, b any) int {
	return slices.Compare([]byte(dig[string](a, "object", "metadata", "name")), []byte(dig[string](b, "object", "metadata", "name")))
}
