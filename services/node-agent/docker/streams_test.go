package docker

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/pkg/stdcopy"

	"wherry.dev/wherry/services/node-agent/engine"
)

// driverOf returns a driver whose engine answers everything but a ping with serve.
func driverOf(t *testing.T, serve http.HandlerFunc) *Driver {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Api-Version", oldestAPI); r.URL.Path != "/_ping" {
			serve(w, r)
		}
	})}}
	server.Start()
	t.Cleanup(server.Close)
	driver, err := Connect(t.Context(), Config{Socket: socket, Shared: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(driver.Close)
	return driver
}

func TestASizeWaitsForASlowStart(t *testing.T) {
	var asked atomic.Int32
	process := Process{id: "slow", driver: driverOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "h=31&w=97" {
			t.Errorf("asked for %s", r.URL)
		}
		switch asked.Add(1) {
		case 1, 2:
			http.Error(w, "timeout waiting for exec session ready", http.StatusInternalServerError)
		case 4:
			http.Error(w, "process does not exist", http.StatusNotFound)
		}
	})}
	if err := process.Resize(t.Context(), 97, 31); err != nil || asked.Load() != 3 {
		t.Errorf("before the start: got %v after %d requests", err, asked.Load())
	}
	if err := process.Resize(t.Context(), 97, 31); err == nil || asked.Load() != 4 {
		t.Errorf("after the end: got %v after %d requests", err, asked.Load())
	}
}

func TestATailEndsWhereTheLogIsCutOff(t *testing.T) {
	// Entry N is from second N. Like the engine, this takes the tail first.
	log := []string{"a\n", "b", "b\n", "c\n", "late\n", "later\n"}
	driver := driverOf(t, func(w http.ResponseWriter, r *http.Request) {
		until, _ := strconv.ParseFloat(r.FormValue("until"), 64)
		tail, err := strconv.Atoi(r.FormValue("tail"))
		for second, entry := range log {
			if (err != nil || second >= len(log)-tail) && float64(second) <= until {
				fmt.Fprint(stdcopy.NewStdWriter(w, stdcopy.Stdout), "TIME "+entry)
			}
		}
	})
	for tail, want := range map[int64]string{0: "", 1: "c\n", 2: "bb\nc\n", 10: "a\nbb\nc\n"} {
		var got strings.Builder
		err := driver.Logs(t.Context(), engine.Container{ID: "service"}, LogOptions{Tail: &tail, Until: time.Unix(3, 0)}, &got)
		if err != nil || got.String() != want {
			t.Errorf("the last %d: got %q (%v), want %q", tail, &got, err, want)
		}
	}
}

func TestOnlyANewContainersFirstLineIsAwaited(t *testing.T) {
	var followed, spoken atomic.Int32
	driver := driverOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("follow") != "1" {
			return
		}
		followed.Add(1)
		_ = http.NewResponseController(w).Flush()
		if strings.Contains(r.URL.Path, "/talker/") {
			spoken.Add(1)
			fmt.Fprint(stdcopy.NewStdWriter(w, stdcopy.Stdout), "hello\n")
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	})
	driver.AwaitOutput(t.Context(), engine.Container{ID: "talker", State: engine.Running, StartedAt: time.Now().Add(-infancy)})
	driver.AwaitOutput(t.Context(), engine.Container{ID: "talker", State: engine.Exited, StartedAt: time.Now()})
	if followed.Load() != 0 {
		t.Error("waited for a container that is old or has ended")
	}
	if driver.AwaitOutput(t.Context(), engine.Container{ID: "talker", State: engine.Running, StartedAt: time.Now()}); spoken.Load() != 1 {
		t.Error("did not wait for the first line")
	}
	// The engine's clock may be ahead.
	if driver.AwaitOutput(t.Context(), engine.Container{ID: "mute", State: engine.Running, StartedAt: time.Now().Add(time.Hour)}); followed.Load() != 2 {
		t.Error("did not wait for a silent container")
	}
}
