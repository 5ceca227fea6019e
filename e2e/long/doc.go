// Package long holds the tests that take minutes, or need a large program built. `make test-long` runs
// them from the host, on a cluster made for the purpose. A test that disturbs it does not call t.Parallel.
package long
