package node

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Below these a host is under pressure. They are low, because a laptop with a tenth of its disk
// free should still run pods.
const (
	leastMemory = 100 << 20
	leastDisk   = 256 << 20
	leastPIDs   = 500
)

// vitals is how the host is doing. What cannot be measured counts as enough.
type vitals struct {
	// engine is why the engine does not answer.
	engine                      error
	diskSize                    int64
	lowMemory, lowDisk, lowPIDs bool
}

func measure(storage string, engine error) vitals {
	v := vitals{engine: engine}
	var disk unix.Statfs_t
	if unix.Statfs(storage, &disk) == nil {
		v.diskSize, v.lowDisk = int64(disk.Blocks)*disk.Bsize, int64(disk.Bavail)*disk.Bsize < leastDisk
	}
	if kibibytes, ok := numberIn("/proc/meminfo", "MemAvailable:"); ok {
		v.lowMemory = kibibytes<<10 < leastMemory
	}
	used, counted := numberIn("/proc/loadavg", "/")
	if limit, ok := numberIn("/proc/sys/kernel/pid_max", ""); ok && counted {
		v.lowPIDs = limit-used < leastPIDs
	}
	return v
}

// numberIn returns the number that follows the first label in a file.
func numberIn(file, label string) (number int64, ok bool) {
	text, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(text), label)
	_, err := fmt.Sscan(rest, &number)
	return number, err == nil
}
