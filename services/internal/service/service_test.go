package service

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestSettingsHaveTheirDefaultsAndNoSecret(t *testing.T) {
	for _, c := range []struct{ name, set, want string }{
		{"WHERRY_AGE", "", "default"},
		{"WHERRY_AGE", "2h", "2h"},
		{"WHERRY_JOIN_TOKEN", "s3cret", hidden},
		{"DATABASE_URL", "postgres://me:s3cret@db:5432/wherry?password=s3cret", "postgres://db:5432/wherry"},
		{"DATABASE_URL", "host=db password=s3cret", hidden},
		{"DATABASE_URL", "postgres://me:1/s3cret@db/wherry", hidden},
		{"NATS_URL", "nats://s3cret@nats:4222", "nats://nats:4222"},
		{"NATS_URL", "nats://a:4222,nats://me:s3cret@b:4222", hidden},
	} {
		t.Setenv(c.name, c.set)
		Setting(c.name, "default")
		if got := Settings()[c.name]; got != c.want {
			t.Errorf("%s=%s shows as %q, want %q", c.name, c.set, got, c.want)
		}
	}
}

func TestAFloodOfLinesIsCountedAndWarningsAreKept(t *testing.T) {
	var out strings.Builder
	handler, now := newThrifty(slog.NewTextHandler(&out, nil)), time.Now()
	say := func(at time.Time, level slog.Level, message string) {
		if err := handler.WithAttrs([]slog.Attr{slog.String("pod", "web")}).Handle(t.Context(), slog.NewRecord(at, level, message, 0)); err != nil {
			t.Fatal(err)
		}
	}
	for range linesAtOnce + 7 {
		say(now, slog.LevelInfo, "step")
	}
	say(now, slog.LevelWarn, "trouble")
	say(now.Add(time.Second), slog.LevelInfo, "later")
	if got := strings.Count(out.String(), "msg=step"); got != linesAtOnce {
		t.Errorf("%d lines were written, want %d", got, linesAtOnce)
	}
	for _, want := range []string{"msg=trouble pod=web linesLeftOut=7\n", "msg=later pod=web\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing", want)
		}
	}
}
