package audit

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// Filter picks events. A field that is empty picks all.
type Filter struct {
	// User is the caller, or whom they impersonated.
	User, Verb                string
	Resource, Namespace, Name string
	// Limit is how many of the newest to return.
	Limit int
}

// Search returns the events that a filter picks, oldest first.
func (l *Log) Search(ctx context.Context, filter Filter) ([]json.RawMessage, error) {
	opened, err := l.openAll()
	defer func() {
		for _, file := range opened {
			_ = file.Close()
		}
	}()
	found := []json.RawMessage{}
	for _, file := range opened {
		if err != nil || len(found) == filter.Limit {
			break
		}
		var older []json.RawMessage
		older, err = filter.scan(ctx, file, filter.Limit-len(found))
		found = slices.Insert(found, 0, older...)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	return found, nil
}

// openAll returns the files, newest first. Once they are open, a rotation does not disturb them.
func (l *Log) openAll() (opened []*os.File, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for age := range files {
		switch file, err := os.Open(l.path(age)); {
		case err == nil:
			opened = append(opened, file)
		case !errors.Is(err, fs.ErrNotExist):
			return opened, err
		}
	}
	return opened, nil
}

func (f Filter) scan(ctx context.Context, file io.Reader, limit int) (found []json.RawMessage, err error) {
	// Decoding costs far more than looking for the words.
	var words [][]byte
	for _, word := range []string{f.User, f.Verb, f.Resource, f.Namespace, f.Name} {
		if quoted, _ := json.Marshal(word); !bytes.ContainsRune(quoted, '\\') {
			words = append(words, []byte(word))
		}
	}
	for lines := bufio.NewReader(file); ctx.Err() == nil; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return nil, err
		}
		var event auditv1.Event
		lacks := func(word []byte) bool { return !bytes.Contains(line, word) }
		if !slices.ContainsFunc(words, lacks) && json.Unmarshal(line, &event) == nil && f.picks(&event) {
			found = append(found, line)
			found = found[max(0, len(found)-limit):]
		}
	}
	return nil, ctx.Err()
}

func (f Filter) picks(event *auditv1.Event) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	if !is(f.Verb, event.Verb) || !is(f.User, event.User.Username) && (event.ImpersonatedUser == nil || f.User != event.ImpersonatedUser.Username) {
		return false
	}
	objects := []auditv1.ObjectReference{{}}
	if event.ObjectRef != nil {
		objects[0] = *event.ObjectRef
	} else if listed := event.Annotations[objectsKey]; listed != "" && json.Unmarshal([]byte(listed), &objects) != nil {
		return false
	}
	return slices.ContainsFunc(objects, func(o auditv1.ObjectReference) bool {
		return is(f.Resource, o.Resource) && is(f.Namespace, o.Namespace) && is(f.Name, o.Name)
	})
}
