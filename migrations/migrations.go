// Package migrations holds the database schema, which the gateway applies when it starts.
// A released migration is never edited: change the schema with a new file.
package migrations

import "embed"

// Files are the migrations, in goose's format.
//
//go:embed *.sql
var Files embed.FS
