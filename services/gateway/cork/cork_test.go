package cork

import (
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type recorder struct {
	net.Conn
	writes []string
}

func (r *recorder) Write(p []byte) (int, error) {
	r.writes = append(r.writes, string(p))
	return len(p), nil
}

type layer struct{ net.Conn }

func (l layer) NetConn() net.Conn { return l.Conn }

func TestWhichWritesAreJoined(t *testing.T) {
	large := strings.Repeat("x", largest+1)
	for name, c := range map[string]struct {
		expected           int
		writes, now, later []string
	}{
		"nothing is expected":     {0, []string{"a", "b"}, []string{"a", "b"}, nil},
		"a header and its body":   {4, []string{"h", "body", "next"}, []string{"hbody", "next"}, nil},
		"a body that never comes": {4, []string{"h", "p"}, nil, []string{"hp"}},
		"a large body":            {len(large), []string{"h", large}, []string{"h", large}, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			var wire recorder
			corked := &conn{Conn: &wire}
			Expect(ConnContext(t.Context(), layer{layer{corked}}), c.expected)
			for _, text := range c.writes {
				if n, err := corked.Write([]byte(text)); n != len(text) || err != nil {
					t.Fatalf("%s: wrote %d of %d bytes: %v", name, n, len(text), err)
				}
			}
			corked.mu.Lock() // The timer writes under this.
			if !slices.Equal(wire.writes, c.now) {
				t.Errorf("%s: sent %.20q at once, want %.20q", name, wire.writes, c.now)
			}
			corked.mu.Unlock()
			time.Sleep(patience)
			synctest.Wait()
			_, _ = corked.Write([]byte("."))
			if want := slices.Concat(c.now, c.later, []string{"."}); !slices.Equal(wire.writes, want) {
				t.Errorf("%s: sent %.20q in all, want %.20q", name, wire.writes, want)
			}
		})
	}
}
