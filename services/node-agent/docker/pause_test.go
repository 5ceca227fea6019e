package docker

import (
	"fmt"
	"net/http"
	"path"
	"sync/atomic"
	"testing"
)

func TestAPauseWaitsForACommandThatAnotherAgentIsStarting(t *testing.T) {
	const startsAt = 3
	var looks, looksAtPause atomic.Int32
	engine := func(w http.ResponseWriter, r *http.Request) {
		switch path.Base(r.URL.Path) {
		case "exec":
			fmt.Fprint(w, `{"Id": "probe"}`)
		case "start":
			w.WriteHeader(http.StatusSwitchingProtocols)
		case "json":
			fmt.Fprintf(w, `{"Running": true, "Pid": %d}`, looks.Add(1)/startsAt)
		case "pause":
			looksAtPause.Store(looks.Load())
		}
	}
	prober, copier := driverOf(t, engine), driverOf(t, engine)
	copier.config.Shared = prober.config.Shared
	process, err := prober.Exec(t.Context(), "database", []string{"true"}, false, false)
	if err != nil {
		t.Fatal(err)
	}
	defer process.conn.Close()
	if err := copier.pause(t.Context(), "database"); err != nil || looksAtPause.Load() != startsAt {
		t.Errorf("paused after %d looks at a command that takes %d to start: %v", looksAtPause.Load(), startsAt, err)
	}
}
