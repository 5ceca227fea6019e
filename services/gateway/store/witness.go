package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

// witness keeps, outside the database, the newest position that each gateway has served. A database
// cannot know that it is a copy of an earlier day, and a gateway that restarts would forget.
//
// Each running gateway holds the lock of one numbered file. A note is not flushed, which would double
// the cost of a commit: it outlives the gateway at once, and the machine once the kernel has written it.
type witness struct {
	dir string
	// own is nil if there is no dir.
	own      *os.File
	complain rate.Sometimes
}

func openWitness(dir string) (*witness, error) {
	w := &witness{dir: dir, complain: rate.Sometimes{Interval: time.Minute}}
	if dir == "" {
		return w, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for number := 0; ; number++ {
		file, err := os.OpenFile(filepath.Join(dir, strconv.Itoa(number)), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			w.own = file
			return w, nil
		}
		_ = file.Close()
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
		}
	}
}

// A note is the revision, the batch and a checksum of the two.
const noteBytes = 8 + 8 + 4

func (w *witness) note(p position) {
	if w.own == nil {
		return
	}
	note := binary.BigEndian.AppendUint64(make([]byte, 0, noteBytes), uint64(p.revision))
	note = binary.BigEndian.AppendUint64(note, uint64(p.batch))
	if _, err := w.own.WriteAt(binary.BigEndian.AppendUint32(note, crc32.ChecksumIEEE(note)), 0); err != nil {
		w.complain.Do(func() { slog.Error("cannot note which revision has been served", "error", err) })
	}
}

// positions returns what every gateway, running or not, has noted.
func (w *witness) positions() (all []position, err error) {
	if w.own == nil {
		return nil, nil
	}
	entries, err := os.ReadDir(w.dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		// A note that is being written can be read half old and half new.
		for range 3 {
			note, err := os.ReadFile(filepath.Join(w.dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			if len(note) == noteBytes && binary.BigEndian.Uint32(note[16:]) == crc32.ChecksumIEEE(note[:16]) {
				all = append(all, position{int64(binary.BigEndian.Uint64(note)), int64(binary.BigEndian.Uint64(note[8:]))})
				break
			}
		}
	}
	return all, nil
}

func (w *witness) close() {
	if w.own != nil {
		_ = w.own.Sync()
		_ = w.own.Close()
	}
}
