package docker

import (
	"bytes"
	"hash/maphash"
	"io"
)

// remembered is how many entries an echo may be behind. It comes within moments.
const remembered = 1 << 15

// entries mends one output of a container on its way from the engine. Each Write is one entry of the
// log, with its time in front: a line, or a piece of a long one.
type entries struct {
	out        io.Writer
	timestamps bool
	// echoes is nil where the engine does not repeat itself.
	echoes  *echoes
	midLine bool
}

func (e *entries) Write(entry []byte) (int, error) {
	if e.echoes != nil && e.echoes.heard(entry) {
		return len(entry), nil
	}
	text := entry
	if !e.timestamps || e.midLine {
		_, text, _ = bytes.Cut(entry, []byte(" "))
	}
	e.midLine = !bytes.HasSuffix(entry, []byte("\n"))
	_, err := e.out.Write(text)
	return len(entry), err
}

// echoes knows the latest entries that have been passed on. After a rotation, Docker Engine 20.10 may
// start the new file over for somebody who follows the log.
type echoes struct {
	recent, older map[uint64]struct{}
	// line is the hash of the present line so far. Its pieces share their time, and may be alike.
	line maphash.Hash
}

func (e *echoes) heard(entry []byte) bool {
	_, _ = e.line.Write(entry) // It never fails.
	hash := e.line.Sum64()
	if bytes.HasSuffix(entry, []byte("\n")) {
		e.line.Reset()
	}
	_, recent := e.recent[hash]
	if _, older := e.older[hash]; recent || older {
		return true
	}
	if e.recent == nil || len(e.recent) >= remembered {
		e.recent, e.older = map[uint64]struct{}{}, e.recent
	}
	e.recent[hash] = struct{}{}
	return false
}
