package history

import "fmt"

// selected returns the log as a Selective watcher should see it.
func (l changeLog) selected() (shown changeLog) {
	for _, c := range l {
		switch was, is := Selected(c.before.Value), c.Type != Deleted && Selected(c.Value); {
		case !was && !is:
			continue
		case !was:
			c.Type = Added
		case !is:
			c.Type, c.Value = Deleted, c.before.Value
		}
		shown = append(shown, c)
	}
	return shown
}

func (v *Verdict) checkWatcher(watcher Watcher, log changeLog) {
	due := log
	if watcher.Selective {
		due = log.selected()
	}
	var cursor int64
	for i, stream := range watcher.Streams {
		name := fmt.Sprintf("watch %d of %s, from revision %d", i+1, watcher.Name, stream.From)
		v.checkStream(name, stream, due, log)
		if stream.Expired {
			v.violate(NotResumable, "%s, got 410", name)
		}
		cursor = stream.Cursor()
	}
	if next := due.after(cursor); next < len(due) {
		v.violate(Incomplete, "%s never got to %v", watcher.Name, due[next].Event)
	}
}

// checkStream reports the first thing that is wrong with a stream.
func (v *Verdict) checkStream(name string, stream Stream, due, log changeLog) {
	cursor, marked := stream.From, false
	due = due[due.after(cursor):]
	for _, event := range stream.Events {
		var kind Kind
		switch mark := event.Type == Bookmark; {
		case mark && (event.Revision < cursor || len(due) > 0 && due[0].Revision <= event.Revision):
			kind = FalseBookmark
		case mark && event.Revision != stream.From && log.splits(event.Revision):
			kind = Torn
		case mark:
		case event.Revision == cursor && !marked:
			kind = Repeated
		case event.Revision <= cursor:
			kind = Disordered
		case len(due) > 0 && due[0].Revision < event.Revision:
			kind = Incomplete
		case len(due) == 0 || due[0].Event != event:
			kind = WrongEvent
		default:
			due = due[1:]
		}
		if kind != "" {
			v.violate(kind, "%s, has %v after revision %d, where %v was due", name, event, cursor, due[:min(1, len(due))])
			return
		}
		cursor, marked = event.Revision, event.Type == Bookmark
	}
}
