// Guestbook is the web tier of examples/guestbook.yaml: a page that keeps messages in Postgres, which
// it finds through PGHOST, PGUSER and PGPASSWORD.
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	db, err := pgxpool.New(context.Background(), "connect_timeout=3")
	if err != nil {
		return err
	}
	defer db.Close()
	pod, err := os.Hostname()
	if err != nil {
		return err
	}

	b, routes := book{db, pod}, http.NewServeMux()
	routes.HandleFunc("GET /{$}", b.read)
	routes.HandleFunc("POST /{$}", b.sign)
	routes.HandleFunc("GET /ready", b.ready)
	server := &http.Server{Addr: ":8080", Handler: http.MaxBytesHandler(routes, 8<<10), ReadTimeout: 10 * time.Second}

	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	log.Printf("listening on %s", server.Addr)
	select {
	case err := <-failed:
		return err
	case <-signalled.Done():
		return server.Shutdown(context.Background())
	}
}
