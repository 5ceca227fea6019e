package main

import (
	_ "embed"
	"html/template"
	"log"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const longest = 280

//go:embed page.html
var pageText string

var page = template.Must(template.New("page").Parse(pageText))

type book struct {
	db  *pgxpool.Pool
	pod string
}

type entry struct {
	Message string
	Written time.Time
}

// ready makes the table if it is missing, so the pods and the database may start in any order.
func (b book) ready(w http.ResponseWriter, r *http.Request) {
	_, err := b.db.Exec(r.Context(), `CREATE TABLE IF NOT EXISTS entries (message text NOT NULL, written timestamptz NOT NULL DEFAULT now())`)
	if err != nil {
		unavailable(w, err)
	}
}

func (b book) read(w http.ResponseWriter, r *http.Request) {
	// CollectRows returns the query's error too.
	rows, _ := b.db.Query(r.Context(), `SELECT message, written FROM entries ORDER BY written DESC LIMIT 50`)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[entry])
	if err != nil {
		unavailable(w, err)
		return
	}
	view := struct {
		Entries []entry
		Pod     string
		Longest int
	}{entries, b.pod, longest}
	if err := page.Execute(w, view); err != nil {
		log.Print(err)
	}
}

func (b book) sign(w http.ResponseWriter, r *http.Request) {
	message := strings.TrimSpace(r.PostFormValue("message"))
	if message == "" || utf8.RuneCountInString(message) > longest || !utf8.ValidString(message) || strings.ContainsRune(message, 0) {
		http.Error(w, "A message is text of 1 to 280 characters.", http.StatusBadRequest)
		return
	}
	if _, err := b.db.Exec(r.Context(), `INSERT INTO entries (message) VALUES ($1)`, message); err != nil {
		unavailable(w, err)
		return
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func unavailable(w http.ResponseWriter, err error) {
	log.Print(err)
	http.Error(w, "The database is not available.", http.StatusServiceUnavailable)
}
