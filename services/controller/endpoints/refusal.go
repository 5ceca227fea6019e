package endpoints

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/internal/client"
)

// complaint is the Event that tells a Service's users why it gets no traffic.
type complaint struct {
	source       events.Source
	reason, what string
}

var (
	slicesRefused    = complaint{"endpoint-slice-controller", "FailedToUpdateEndpointSlices", "EndpointSlices"}
	endpointsRefused = complaint{"endpoint-controller", "FailedToUpdateEndpoint", "Endpoints"}
)

// about returns what reports a refusal of writes, or nil if the Service has gone.
func (c complaint) about(service *corev1.Service, writes []client.Write) func(error) []client.Write {
	if service == nil {
		return nil
	}
	return func(refusal error) []client.Write {
		why := refusal.Error()
		for _, write := range writes {
			// A new slice has another name in each attempt. Without it they are one Event that counts up.
			if write.Object != nil && write.Object.GetGenerateName() != "" {
				why = strings.ReplaceAll(why, write.Name, write.Object.GetGenerateName())
			}
		}
		return []client.Write{c.source.Warning(service, c.reason, "Error updating the %s of Service %s/%s: %s", c.what, service.Namespace, service.Name, why)}
	}
}
