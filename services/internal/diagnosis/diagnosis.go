// Package diagnosis is the answer to "why is it not serving?", as the gateway sends it and as a person reads it.
package diagnosis

// Layer is where a cause lies.
type Layer string

// The layers, in the order that a pod meets them.
const (
	Configuration Layer = "configuration"
	Scheduling    Layer = "scheduling"
	Runtime       Layer = "runtime"
	Networking    Layer = "networking"
)

// Problem is one cause, however many pods it affects.
type Problem struct {
	Layer Layer `json:"layer"`
	// Object reads like "pod/web-0".
	Object    string `json:"object"`
	Namespace string `json:"namespace,omitempty"`
	Reason    string `json:"reason"`
	// Message says what is wrong on its first line. Any further lines quote the evidence, such as a log.
	Message string `json:"message"`
	// Fix gives advice on its first line. Any further lines are commands for a shell, to be run in order.
	Fix string `json:"fix"`
	// Affected has the objects that share the cause, unless that is Object alone.
	Affected []string `json:"affected,omitempty"`
}

// Report is a diagnosis. One that is not Ready and has no Problems could not tell.
type Report struct {
	// Subject reads like "deployment/web".
	Subject string `json:"subject,omitempty"`
	Ready   bool   `json:"ready"`
	// Problems come root cause first.
	Problems []Problem `json:"problems"`
	// Waiting is what is still on its way, with nothing known against it.
	Waiting []Problem `json:"waiting,omitempty"`
	// Unknown says what the verdict depends on and could not be seen.
	Unknown []string `json:"unknown,omitempty"`
	// Unchecked says what the verdict does not cover.
	Unchecked []string `json:"unchecked,omitempty"`
}
