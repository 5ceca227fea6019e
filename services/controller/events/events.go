// Package events words the controllers' Events, and deletes everybody's when they are old.
package events

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

// Source is a controller, by the name that `kubectl describe` shows under "From".
type Source string

// Normal reports something that was done.
func (s Source) Normal(about cache.Object, reason, format string, args ...any) client.Write {
	return s.record(about, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

// Warning reports something that could not be done.
func (s Source) Warning(about cache.Object, reason, format string, args ...any) client.Write {
	return s.record(about, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

func (s Source) record(about cache.Object, severity, reason, message string) client.Write {
	return client.Record(client.Event{
		About: about, Source: corev1.EventSource{Component: string(s)}, Type: severity, Reason: reason, Message: message,
	})
}
