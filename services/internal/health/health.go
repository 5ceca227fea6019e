// Package health is the answer to GET /status, which the gateway makes and `wherry status` shows.
package health

// State says how one replica is.
type State string

const (
	// Healthy is the only state in which all is well.
	Healthy State = "Healthy"
	// Lagging is a service that answers, but is far behind the log.
	Lagging State = "Lagging"
	// Down is a service that is missing or does not answer.
	Down State = "Down"
)

// Status is the whole cluster's.
type Status struct {
	Healthy    bool        `json:"healthy"`
	Components []Component `json:"components"`
}

// Component is one replica of a service, or one of the servers that the gateway relies on.
type Component struct {
	Name string `json:"name"`
	// Replica is the node of an agent or a proxy, and otherwise the host name of the container.
	Replica string `json:"replica,omitempty"`
	State   State  `json:"state"`
	Message string `json:"message,omitempty"`
	Leading bool   `json:"leading,omitempty"`
	// Feeds has the lag of each view that it follows, and Queues the keys that wait for each controller.
	Feeds  map[string]Lag   `json:"feeds,omitempty"`
	Queues map[string]int64 `json:"queues,omitempty"`
}

// Lag is what a view has shown that its reader has yet to apply.
type Lag struct {
	Changes int `json:"changes"`
	// Seconds is the age of the oldest of them.
	Seconds float64 `json:"seconds"`
}
