// Package safe holds the tests that may run on a cluster in use: each keeps to a namespace of its own,
// and removes it. `docker compose run --rm e2e` runs them.
package safe
