package main

import (
	"io"
	"net/http"
)

// answerHealth speaks just enough gRPC for a probe. The service that is asked about names a check.
func answerHealth(fails func(check string) bool) http.HandlerFunc {
	const (
		// A request has a frame's header, and a field's tag and length, before the service's name.
		nameAt              = 7
		serving, notServing = 1, 2
	)
	return func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		status := byte(serving)
		if fails(string(request[min(nameAt, len(request)):])) {
			status = notServing
		}
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Trailer", "Grpc-Status")
		_, _ = w.Write([]byte{0, 0, 0, 0, 2, 1 << 3, status})
		w.Header().Set("Grpc-Status", "0")
	}
}
