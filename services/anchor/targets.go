package main

import (
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// targets is where to relay to. The file is read for each new connection, so that nodes can come
// and go without a restart, which would break the open ones.
type targets struct {
	file string
	// good is the target that last worked. Trying it first makes a lost node cost one timeout.
	good atomic.Pointer[netip.AddrPort]
}

// aim is what the file says. Each line is an ADDRESS:PORT or an option for TCP. A line that means
// nothing is skipped, so an older anchor does without a newer option.
type aim struct {
	inOrder []netip.AddrPort
	// wait, from wait=DURATION, is how long a connection is held while every target refuses it.
	wait time.Duration
	// announce, from announce=PORT, is a port of the targets to use instead, which must be told who the client is.
	announce uint16
}

func (t *targets) read() (a aim) {
	text, err := os.ReadFile(t.file)
	if err != nil {
		slog.Warn("cannot read the targets", "error", err)
	}
	for line := range strings.FieldsSeq(string(text)) {
		switch option, value, _ := strings.Cut(line, "="); option {
		case "wait":
			a.wait, _ = time.ParseDuration(value)
		case "announce":
			if port, err := strconv.ParseUint(value, 10, 16); err == nil {
				a.announce = uint16(port)
			}
		default:
			if target, err := netip.ParseAddrPort(line); err == nil {
				a.inOrder = append(a.inOrder, target)
			}
		}
	}
	if good := t.good.Load(); good != nil {
		if i := slices.Index(a.inOrder, *good); i > 0 {
			a.inOrder = slices.Concat(a.inOrder[i:], a.inOrder[:i])
		}
	}
	return a
}
