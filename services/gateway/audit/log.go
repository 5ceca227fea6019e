package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// files is how many share the log's size. When the newest is full, the oldest goes.
const files = 5

// Config says what to record, and where.
type Config struct {
	// Dir holds audit.log, and the older audit.log.1 to audit.log.4.
	Dir        string
	Bytes      int64
	PolicyFile string
}

// Log is one gateway's events, as JSON lines. It is safe for concurrent use.
type Log struct {
	config   Config
	policy   policy
	complain rate.Sometimes

	mu   sync.Mutex
	file *os.File
	size int64
}

// Open continues the log that is in a folder, or starts one.
func Open(config Config) (*Log, error) {
	rules, err := readPolicy(config.PolicyFile)
	if err != nil {
		return nil, err
	}
	l := &Log{config: config, policy: rules, complain: rate.Sometimes{Interval: time.Minute}}
	if err := l.open(); err != nil {
		return nil, fmt.Errorf("opening the audit log: %w", err)
	}
	return l, nil
}

// Close ends the log. Later events are lost.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.file.Close()
}

func (l *Log) path(age int) string {
	if age == 0 {
		return filepath.Join(l.config.Dir, "audit.log")
	}
	return fmt.Sprintf("%s.%d", l.path(0), age)
}

func (l *Log) open() error {
	file, err := os.OpenFile(l.path(0), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	_ = l.file.Close()
	l.file, l.size = file, info.Size()
	// Half a line, from a crash or a full disk, must not spoil the next.
	last := []byte{'\n'}
	if _, _ = file.ReadAt(last, max(0, l.size-1)); last[0] != '\n' {
		_, err = file.WriteString("\n")
		l.size++
	}
	return err
}

// write never fails a request: a full disk would otherwise stop the cluster.
func (l *Log) write(event *auditv1.Event) {
	line, err := json.Marshal(event)
	if err == nil {
		err = l.append(append(line, '\n'))
	}
	if err != nil {
		l.complain.Do(func() { slog.Error("audit events are being lost", "error", err) })
	}
}

func (l *Log) append(line []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Replicas share the folder, so the file may have grown.
	info, err := l.file.Stat()
	if err != nil {
		return err
	}
	if l.size = info.Size(); l.size > 0 && l.size+int64(len(line)) > l.config.Bytes/files {
		if err := l.rotate(info); err != nil {
			return err
		}
	}
	n, err := l.file.Write(line)
	if err != nil && n > 0 {
		return errors.Join(err, l.file.Truncate(l.size))
	}
	l.size += int64(n)
	return err
}

func (l *Log) rotate(full fs.FileInfo) error {
	// The lock goes with the file when that is closed. A replica that holds it is rotating already.
	taken := syscall.Flock(int(l.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
	if newest, err := os.Stat(l.path(0)); taken || err != nil || !os.SameFile(newest, full) {
		return l.open()
	}
	for age := files - 1; age > 0; age-- {
		if err := os.Rename(l.path(age-1), l.path(age)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return l.open()
}
