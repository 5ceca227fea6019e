// Package testbed gives a test real things of its own: a Postgres database, a NATS server, and
// gateways on them.
package testbed

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Database returns the URL of an empty database, which is dropped when the test ends.
func Database(t testing.TB) string {
	t.Helper()
	server := os.Getenv("WHERRY_TEST_DATABASE_URL")
	if server == "" {
		t.Fatal("This test needs Postgres: run `make test`, or put scripts/with-postgres before the command.")
	}
	address, err := url.Parse(server)
	Must(t, err)
	name := "test_" + strings.ToLower(rand.Text())
	Exec(t, server, "CREATE DATABASE "+name)
	t.Cleanup(func() { Exec(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	address.Path = name
	// A busy machine must not pass for a database that is gone.
	query := address.Query()
	query.Set("connect_timeout", "60")
	address.RawQuery = query.Encode()
	return address.String()
}

// Exec runs SQL on a database, behind the store's back.
func Exec(t testing.TB, database, sql string) {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), database)
	Must(t, err)
	defer func() { Must(t, conn.Close(context.Background())) }()
	_, err = conn.Exec(context.Background(), sql)
	Must(t, err)
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Dump returns every row of every table as text, with bytes in hexadecimal.
func Dump(t testing.TB, database string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), database)
	Must(t, err)
	defer func() { Must(t, conn.Close(t.Context())) }()
	rows, _ := conn.Query(t.Context(), `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	Must(t, err)
	var dump strings.Builder
	for _, table := range tables {
		_, err := conn.PgConn().CopyTo(t.Context(), &dump, "COPY (TABLE "+pgx.Identifier{table}.Sanitize()+") TO STDOUT")
		Must(t, err)
	}
	return dump.String()
}
