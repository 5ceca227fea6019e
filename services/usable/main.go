// Usable is the gateway's health check, by which `docker compose up --wait` knows that the cluster is usable.
//
// It has that one thing to say. The engine would ask again every second for ever, and each time take more
// of the processor than the whole idle cluster does. So, having answered, it keeps the engine waiting.
package main

import (
	"os"
	"time"
)

const (
	// The gateway makes usableFile. Both files go when its container stops.
	usableFile   = "/tmp/usable"
	answeredFile = "/tmp/usable-answered"
	patience     = 5 * time.Second
	// justNow is a little more than the check's interval.
	justNow = 3 * time.Second
	// silence is less than the check's timeout in compose.yaml.
	silence = 5 * time.Minute
)

func main() {
	for deadline := time.Now().Add(patience); !exists(usableFile); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			_, _ = os.Stderr.WriteString("The cluster is not usable yet. The gateway's log says what it lacks.\n")
			os.Exit(1)
		}
	}
	// Every other check answers at once, since a pause ends the one under way and leaves the container unhealthy.
	answered, err := os.Stat(answeredFile)
	if err == nil && time.Since(answered.ModTime()) < justNow && os.Remove(answeredFile) == nil {
		time.Sleep(silence)
	} else {
		_ = os.WriteFile(answeredFile, []byte("usable"), 0o600) // Without it the engine only asks more often.
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
