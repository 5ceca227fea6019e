package docker

import (
	"bytes"
	"io"
)

// lastLines keeps the end of what is written to it. It holds no more than the log does, which is rotated.
type lastLines struct {
	most    int64
	lines   [][]byte
	midLine bool
}

func (l *lastLines) Write(text []byte) (int, error) {
	if l.most == 0 {
		return len(text), nil
	}
	for piece := range bytes.Lines(text) {
		if !l.midLine {
			if l.lines = append(l.lines, nil); int64(len(l.lines)) > l.most {
				l.lines = l.lines[1:]
			}
		}
		last := len(l.lines) - 1
		l.lines[last], l.midLine = append(l.lines[last], piece...), !bytes.HasSuffix(piece, []byte("\n"))
	}
	return len(text), nil
}

func (l *lastLines) flush(out io.Writer) error {
	for _, line := range l.lines {
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return nil
}
