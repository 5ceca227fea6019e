package static

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// watcher hears of changes in a folder, which need not exist yet. Whatever it misses is found later.
type watcher struct {
	path string
	// kernel is nil if the kernel has no notifications to spare.
	kernel *fsnotify.Watcher
	heard  chan struct{}
}

func watch(path string) *watcher {
	w := &watcher{path: path, heard: make(chan struct{}, 1)}
	var err error
	if w.kernel, err = fsnotify.NewWatcher(); err != nil {
		slog.Warn("changes to static pods will take longer to notice", "error", err)
		return w
	}
	go func() {
		for open := true; open; {
			select {
			case _, open = <-w.kernel.Events:
			case _, open = <-w.kernel.Errors:
			}
			select {
			case w.heard <- struct{}{}:
			default:
			}
		}
	}()
	return w
}

// renew forgets what has been heard, and takes in the folder if it has been made since.
func (w *watcher) renew() {
	if w.kernel != nil {
		_, _ = w.kernel.Add(filepath.Dir(w.path)), w.kernel.Add(w.path)
	}
	select {
	case <-w.heard:
	default:
	}
}

// await returns once there has been a change since renew, or patience or ctx has run out.
func (w *watcher) await(ctx context.Context, patience time.Duration) {
	select {
	case <-w.heard:
	case <-time.After(patience):
	case <-ctx.Done():
	}
}

func (w *watcher) close() {
	if w.kernel != nil {
		_ = w.kernel.Close()
	}
}
