// Package tests holds the tests of whole gateways, on real Postgres and NATS, as their clients see them.
package tests
