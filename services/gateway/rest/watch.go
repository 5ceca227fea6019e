package rest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

const (
	// A watch that names no timeout ends after between one and two of these.
	watchLife = 30 * time.Minute
	// longestWatch keeps a timeout, in seconds, within what a Duration holds.
	longestWatch  = 365 * 24 * 3600
	bookmarkEvery = time.Minute
	// stallLimit is how long a watcher may leave an event unread before it is dropped. Each watcher
	// reads the history at its own pace, so a slow one holds up nobody.
	stallLimit = 30 * time.Second
)

// watcher is one open watch.
type watcher struct {
	*call
	selection replica.Selection
	bookmarks bool
	// cursor is the revision up to which the client has been told everything.
	cursor  int64
	control *http.ResponseController
	// unsent says that something has been written since the last flush.
	unsent bool
}

func (c *call) watch(options *internalversion.ListOptions, selection replica.Selection) error {
	if err := c.authorize("watch"); err != nil {
		return err
	}
	if c.form.media == codec.YAML || c.form.shape == asMetadataList {
		return notAcceptable("a watch is a stream of single objects, as JSON or protobuf")
	}
	w := &watcher{call: c, selection: selection, bookmarks: options.AllowWatchBookmarks, control: http.NewResponseController(c.w)}
	existing, err := w.start(options)
	if err != nil {
		return err
	}

	life := watchLife + rand.N(watchLife)
	if seconds := ptr.Deref(options.TimeoutSeconds, 0); seconds > 0 {
		life = time.Duration(min(seconds, longestWatch)) * time.Second
	}
	ctx, cancel := c.lasting(c.r)
	defer cancel()
	defer time.AfterFunc(life, cancel).Stop()

	contentType := string(c.form.media)
	if c.form.media == codec.Protobuf {
		contentType += ";stream=watch"
	}
	c.w.Header().Set("Content-Type", contentType)
	c.w.WriteHeader(http.StatusOK)
	w.unsent = true
	w.allowTime()
	// The answer's end is written after this returns.
	defer w.allowTime()
	if err = w.introduce(existing, ptr.Deref(options.SendInitialEvents, false)); err == nil {
		err = w.follow(ctx)
	}
	// If these cannot be sent, the client has gone.
	if ctx.Err() != nil {
		_ = w.bookmark(nil)
	} else if _, gone := errors.AsType[writeError](err); err != nil && !gone {
		_ = w.send(w.frame(watch.Error, statusOf(err)))
	}
	return nil
}

// start sets the cursor, and returns the objects that the client is to be told of first.
func (w *watcher) start(options *internalversion.ListOptions) (existing []*replica.Object, err error) {
	version := options.ResourceVersion
	if w.cursor, err = parseRevision(version); err != nil {
		return nil, err
	}
	initial := ptr.Deref(options.SendInitialEvents, w.cursor == 0)
	if !initial && w.cursor != 0 {
		return nil, nil
	}
	if _, err := w.catchUp(version); err != nil {
		return nil, err
	}
	if !initial {
		w.cursor = w.Replica.Revision()
		return nil, nil
	}
	list, err := w.Replica.List(w.r.Context(), replica.Query{Selection: w.selection})
	w.cursor = list.Revision
	return list.Objects, err
}

func (w *watcher) introduce(existing []*replica.Object, markEnd bool) error {
	for _, object := range existing {
		if err := w.send(w.objectFrame(watch.Added, object)); err != nil {
			return err
		}
	}
	if !markEnd {
		return nil
	}
	return w.bookmark(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
}

// follow sends events until ctx ends, or the kind is no longer served as it was.
func (w *watcher) follow(ctx context.Context) error {
	kind := w.selection.Kind
	// A ticker's channel would be taken on and off the runtime's timers at each event.
	tick := make(chan struct{}, 1)
	timer := time.AfterFunc(bookmarkEvery, func() { tick <- struct{}{} })
	defer timer.Stop()
	resource := kind.Resource()
	for bookmarkDue := false; ; {
		changed, kindsChanged := w.Replica.Changed(resource), w.Kinds.Changed()
		retired := w.Kinds.ByPath(w.place.GroupVersionResource) != kind
		events, through, more, err := w.Replica.Events(ctx, kind, w.cursor)
		if err != nil {
			return err
		}
		for _, event := range events {
			if err := w.tell(event); err != nil {
				return err
			}
		}
		if w.cursor = through; bookmarkDue {
			err, bookmarkDue = w.bookmark(nil), false
		}
		if err != nil || w.flush() != nil || retired {
			return err
		}
		if more {
			continue
		}
		select {
		case <-changed:
		case <-kindsChanged:
		case <-tick:
			bookmarkDue = true
			timer.Reset(bookmarkEvery)
		case <-ctx.Done():
			return nil
		}
	}
}

// tell sends an event as the selection sees it: an object that enters or leaves is added or deleted.
func (w *watcher) tell(event *replica.Event) error {
	was, err := w.selection.Matches(event.Before)
	if err != nil {
		return err
	}
	is, err := w.selection.Matches(event.After)
	if err != nil || !was && !is {
		return err
	}
	change, object := watch.Modified, event.After
	switch {
	case !was:
		change = watch.Added
	case event.Deleted:
		change, object = watch.Deleted, &replica.Object{Record: event.Record}
	case !is:
		change, object = watch.Deleted, &replica.Object{Record: store.Record{Key: event.Key, Revision: event.Revision, Body: event.PrevBody}}
	}
	encode := func() ([]byte, error) { return w.objectFrame(change, object) }
	if w.form.shape == asTable {
		// A table tells ages, so it cannot be kept for later watchers.
		return w.send(encode())
	}
	return w.send(replica.Encoded(event, framing{change, w.form, w.selection.Kind}, encode))
}

// framing is what watchers have in common if an event is the same bytes to them.
type framing struct {
	change watch.EventType
	form   form
	kind   *kinds.Kind
}

func (w *watcher) bookmark(annotations map[string]string) error {
	if !w.bookmarks {
		return nil
	}
	mark := w.selection.Kind.New()
	mark.SetResourceVersion(formatRevision(w.cursor))
	mark.SetAnnotations(annotations)
	shaped, err := w.shapeOne(mark)
	if err != nil {
		return err
	}
	return w.send(w.frame(watch.Bookmark, shaped))
}

func (w *watcher) objectFrame(change watch.EventType, stored *replica.Object) ([]byte, error) {
	object, err := stored.Decode(w.selection.Kind)
	if err != nil {
		return nil, err
	}
	shaped, err := w.shapeOne(object)
	if err != nil {
		return nil, err
	}
	return w.frame(change, shaped)
}

func (w *watcher) frame(change watch.EventType, object runtime.Object) ([]byte, error) {
	data, err := codec.Encode(w.form.media, object)
	if err != nil {
		return nil, err
	}
	if w.form.media == codec.JSON {
		return fmt.Appendf(nil, "{\"type\":%q,\"object\":%s}\n", change, data[:len(data)-1]), nil
	}
	data, err = (&metav1.WatchEvent{Type: string(change), Object: runtime.RawExtension{Raw: data}}).Marshal()
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...), err
}

// allowTime gives the next write its limit. Both protocols have deadlines.
func (w *watcher) allowTime() { _ = w.control.SetWriteDeadline(time.Now().Add(stallLimit)) }

func (w *watcher) flush() error {
	if !w.unsent {
		return nil
	}
	w.unsent = false
	return w.control.Flush()
}

// writeError is a failure of the connection, of which the client cannot be told.
type writeError struct{ error }

func (w *watcher) send(frame []byte, err error) error {
	if err != nil {
		return err
	}
	w.allowTime()
	w.unsent = true
	if _, err := w.w.Write(frame); err != nil {
		return writeError{err}
	}
	return nil
}
