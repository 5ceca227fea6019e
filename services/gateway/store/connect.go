package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// promptly is how soon a database that is there takes a connection, unless the URL has a
	// connect_timeout. One that has taken it gets handshakeTimeout to finish, for it may only be busy.
	promptly         = 2 * time.Second
	handshakeTimeout = 10 * time.Second
	// connections covers the committer, the revision check, a few reads of the log, and searches.
	connections = 6 + searchers
	// spareFor is how long an unused connection is kept. Each is a process of some 5 MB.
	spareFor = 20 * time.Second
	// deafAfter is how long the other end's kernel may acknowledge nothing. After a failover or a new
	// address, an old connection gets neither an answer nor a reset.
	deafAfter = 4 * time.Second
)

// sessionSettings keep a gateway that is paused or cut off from holding its locks for long, and a
// server that is tuned for speed from acknowledging what it has not flushed. Postgres' own
// compression takes longer than the rest of a pod's write.
const sessionSettings = `
	SET idle_in_transaction_session_timeout = '10s';
	SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
	SELECT set_config(name, 'lz4', false) FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals);
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

func (c Config) poolSettings() (settings *pgxpool.Config, prompt time.Duration, err error) {
	settings, err = pgxpool.ParseConfig(c.URL)
	if err != nil {
		return nil, 0, fmt.Errorf("reading DATABASE_URL: %w", err)
	}
	settings.MaxConns, settings.MaxConnIdleTime, settings.HealthCheckPeriod = connections, spareFor, spareFor/2
	conn := settings.ConnConfig
	if conn.Password == "" {
		conn.Password = c.Password
	}
	prompt = cmp.Or(conn.ConnectTimeout, promptly)
	conn.ConnectTimeout = max(prompt, handshakeTimeout)
	// A standby would answer reads with an old state.
	conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	conn.DialFunc = (&net.Dialer{
		Timeout: prompt, Control: limitDeafness,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second},
	}).DialContext
	// Docker asks the outside world for the name of a stopped container, which can take many seconds.
	conn.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		ctx, cancel := context.WithTimeout(ctx, prompt/2)
		defer cancel()
		return net.DefaultResolver.LookupHost(ctx, host)
	}
	return settings, prompt, nil
}

func limitDeafness(network, _ string, socket syscall.RawConn) error {
	const tcpUserTimeout = 18
	if runtime.GOOS != "linux" || !strings.HasPrefix(network, "tcp") {
		return nil
	}
	return socket.Control(func(fd uintptr) {
		// Without it, queryTimeout still ends the wait.
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, tcpUserTimeout, int(deafAfter.Milliseconds()))
	})
}

// greet prepares a new connection. The server behind it may be another than before.
func (s *Store) greet(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	s.keys.followed.Store(nil)
	if _, err := conn.Exec(ctx, sessionSettings); err != nil || !s.migrated.Load() {
		return err
	}
	return s.hearWitnesses(ctx, conn)
}

// refusal returns what Postgres answered, if waiting would not change that answer.
func refusal(err error) *pgconn.PgError {
	// The classes of SQLSTATE for connections, deadlocks, resources, locks and shutdowns.
	passing := []string{"08", "40", "53", "55", "57"}
	answer, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || slices.ContainsFunc(passing, func(class string) bool { return strings.HasPrefix(answer.Code, class) }) {
		return nil
	}
	return answer
}
