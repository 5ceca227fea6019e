package docker

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/container"

	"wherry.dev/wherry/services/node-agent/engine"
)

func TestAnImagesLabelsCannotHaveAClaimsVolumeRemoved(t *testing.T) {
	var left atomic.Pointer[container.Summary]
	var removed atomic.Bool
	driver := driverOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/containers/create"):
			// As the engine does, the container starts with the labels of its image.
			config := container.Config{Labels: labels{labelHandle: "pvc-other", labelFilling: "true", labelPodUID: "other"}}
			_ = json.NewDecoder(r.Body).Decode(&config)
			left.Store(&container.Summary{ID: "left", Labels: config.Labels})
			http.Error(w, "the agent was killed here", http.StatusInternalServerError)
		case strings.HasSuffix(r.URL.Path, "/containers/json"):
			_ = json.NewEncoder(w).Encode([]*container.Summary{left.Load()})
		case r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/containers/left"):
			removed.Store(true)
		default:
			t.Errorf("the driver asked for %s %s", r.Method, r.URL)
		}
	})
	if driver.Unpack(t.Context(), engine.Image{ID: "hostile"}, t.TempDir()) == nil {
		t.Fatal("the copy did not break off")
	}
	if pods, err := driver.Pods(t.Context()); err != nil || len(pods) > 0 {
		t.Errorf("the container passes for the pods %v (%v)", pods, err)
	}
	if driver.AbandonCopies(t.Context()); !removed.Load() {
		t.Error("the container is left")
	}
}
