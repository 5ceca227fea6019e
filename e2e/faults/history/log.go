package history

import (
	"cmp"
	"maps"
	"slices"
)

// change is an event of the log, with what follows from its place there.
type change struct {
	Event
	before Entry
	// group is the state of the key's group afterwards.
	group [GroupSize]Entry
	// unfinished says that its transaction goes on.
	unfinished bool
}

// changeLog is in the order of revisions.
type changeLog []change

// after returns the index of the first change that follows a revision.
func (l changeLog) after(revision int64) int {
	i, _ := slices.BinarySearchFunc(l, revision+1, func(c change, r int64) int { return cmp.Compare(c.Revision, r) })
	return i
}

// splits reports whether a revision lies within a transaction.
func (l changeLog) splits(revision int64) bool {
	i := l.after(revision)
	return i > 0 && l[i-1].unfinished
}

func (v *Verdict) merge(watchers []Watcher) changeLog {
	seen := map[int64]Event{}
	for _, watcher := range watchers {
		for _, stream := range watcher.Streams {
			for _, event := range stream.Events {
				if watcher.Selective || event.Type == Bookmark {
					continue
				}
				if other, known := seen[event.Revision]; !known {
					seen[event.Revision] = event
				} else if other != event {
					v.violate(RevisionReused, "%v and %v", other, event)
				}
			}
		}
	}
	var log changeLog
	groups := map[int][GroupSize]Entry{}
	for _, revision := range slices.Sorted(maps.Keys(seen)) {
		c := change{Event: seen[revision]}
		c.group = groups[c.Key.Group]
		c.before, c.group[c.Key.Slot] = c.group[c.Key.Slot], c.Entry
		if c.Type == Deleted {
			c.group[c.Key.Slot] = Entry{}
		}
		if (c.Type == Added) != (c.before == Entry{}) || c.Type == Deleted && c.Value != c.before.Value {
			v.violate(WrongEvent, "%v follows %v", c.Event, c.before)
		}
		if n := len(log); n > 0 && c.Type != Deleted && log[n-1].Type != Deleted && log[n-1].Value == c.Value {
			log[n-1].unfinished = true
		}
		groups[c.Key.Group], log = c.group, append(log, c)
	}
	return log
}

func (v *Verdict) checkLists(operations []Operation, log changeLog) {
	groups := map[int]changeLog{}
	for _, c := range log {
		groups[c.Key.Group] = append(groups[c.Key.Group], c)
	}
	for _, o := range operations {
		if o.Verb != List {
			continue
		}
		var then [GroupSize]Entry
		if own := groups[o.Key.Group]; own.after(o.Revision) > 0 {
			then = own[own.after(o.Revision)-1].group
		}
		if then != o.Entries {
			v.violate(WrongList, "%s has %v at revision %d, and the log %v", o, o.Entries, o.Revision, then)
		}
		if log.splits(o.Revision) {
			v.violate(Torn, "%s is at revision %d", o, o.Revision)
		}
	}
}
