package docker

import (
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

func TestConnectSaysWhatToDo(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	if _, err := Connect(t.Context(), Config{Socket: socket}); err == nil || !strings.Contains(err.Error(), "start Docker, and set WHERRY_DOCKER_SOCKET") {
		t.Errorf("with no socket: %v", err)
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	old := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Api-Version", "1.40")
	})}}
	old.Start()
	defer old.Close()
	if _, err := Connect(t.Context(), Config{Socket: socket}); err == nil || !strings.Contains(err.Error(), "upgrade to Docker Engine 20.10") {
		t.Errorf("with an old engine: %v", err)
	}
}
