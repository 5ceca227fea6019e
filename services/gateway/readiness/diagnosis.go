package readiness

import (
	"fmt"
	"strings"

	"wherry.dev/wherry/services/internal/diagnosis"
	"wherry.dev/wherry/services/internal/terminal"
)

// Diagnosis words a problem for a report in which no rule has explained it.
func (p Problem) Diagnosis() diagnosis.Problem {
	qualified, name, _ := strings.Cut(p.Object, "/")
	kind, _, _ := strings.Cut(qualified, ".")
	d := diagnosis.Problem{Layer: diagnosis.Runtime, Object: terminal.Safe(kind + "/" + name), Namespace: p.Namespace, Reason: terminal.Safe(p.Reason), Message: terminal.Safe(p.Message)}
	if p.Message != "" {
		d.Message = strings.ToUpper(d.Message[:1]) + strings.TrimSuffix(d.Message[1:], ".") + "."
	}
	switch kind {
	case "service", "ingress", "node":
		d.Layer = diagnosis.Networking
	case "customresourcedefinition":
		d.Layer = diagnosis.Configuration
	}
	switch p.Reason {
	case "ProxyBehind":
		d.Fix = fmt.Sprintf("Start the node's proxy. On the machine that runs it, in the checkout:\ndocker compose up --detach %s-proxy", name)
	case "EndpointsBehind":
		d.Fix = "See that the controller is running:\nkubectl get componentstatuses"
	case "Deleted":
		d.Fix = "Apply it again."
	default:
		if d.Fix = "It may only need longer. See what its Events say:\nkubectl describe " + terminal.Safe(terminal.Word(p.Object)); p.Namespace != "" {
			d.Fix += " -n " + p.Namespace
		}
	}
	return d
}
