// Package host holds the tests that kill, restart or clone parts of a cluster. `make test` runs them from
// the host, on a cluster made for the purpose.
package host
