package store

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestCallsEndAtOnceWhileNobodyAnswers(t *testing.T) {
	t.Parallel()
	// A paused server still has its connections accepted by the kernel.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	database, err := pgx.ParseConfig("postgres://" + silent.Addr().String() + "?connect_timeout=1&sslmode=disable")
	if err != nil {
		t.Fatal(err)
	}
	l := newLookout(database, database.ConnectTimeout)
	go l.run(t.Context())

	waiting, done := l.bound(t.Context())
	defer done()
	<-waiting.Done()
	if !errors.Is(waiting.Err(), context.Canceled) {
		t.Fatalf("the call under way ended with %v, not by the lookout", waiting.Err())
	}
	later, done := l.bound(t.Context())
	defer done()
	if later.Err() == nil {
		t.Error("a later call would wait too")
	}
}
