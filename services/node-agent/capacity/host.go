package capacity

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Host returns how much the host has of each scarce resource, and how much is left. It leaves out
// what cannot be measured. storage is a folder on the disk that holds the pods' files.
func Host(storage string) (total, left Amounts) {
	total, left = Amounts{}, Amounts{}
	var disk unix.Statfs_t
	if unix.Statfs(storage, &disk) == nil {
		total[Disk], left[Disk] = int64(disk.Blocks)*disk.Bsize, int64(disk.Bavail)*disk.Bsize
	}
	memory := read("/proc/meminfo")
	if kibibytes, ok := numberIn(memory, "MemAvailable:"); ok {
		all, _ := numberIn(memory, "MemTotal:")
		total[Memory], left[Memory] = all<<10, kibibytes<<10
	}
	used, counted := numberIn(read("/proc/loadavg"), "/")
	if limit, ok := numberIn(read("/proc/sys/kernel/pid_max"), ""); ok && counted {
		total[PIDs], left[PIDs] = limit, limit-used
	}
	return total, left
}

func read(file string) string {
	text, _ := os.ReadFile(file)
	return string(text)
}

// numberIn returns the number that follows the first label in a text.
func numberIn(text, label string) (number int64, ok bool) {
	_, rest, _ := strings.Cut(text, label)
	_, err := fmt.Sscan(rest, &number)
	return number, err == nil
}
