// Package faults breaks a cluster that was made for the purpose, and checks what its clients saw.
// `make faults`, `make outages` and `make soak` run it, and docs/reliability.md has the method.
package faults
