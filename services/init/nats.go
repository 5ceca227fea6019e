package main

import (
	"crypto/sha256"
	"fmt"
)

// natsClusterConfig is for the three servers of compose.replicas.yaml. Whoever joins them as a
// server hears every view, so that takes a password too.
func (s secrets) natsClusterConfig() []byte {
	return fmt.Appendf(nil, `include nats.conf
cluster {
  name: wherry
  port: 6222
  authorization {user: route, password: "%[1]x"}
  routes: ["nats://route:%[1]x@nats-1:6222", "nats://route:%[1]x@nats-2:6222", "nats://route:%[1]x@nats-3:6222"]
  ping_interval: "5s"
}
`, sha256.Sum256(append([]byte("route:"), s.natsPassword...)))
}
