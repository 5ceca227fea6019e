// Gate is what a container runs first if it is its own sandbox. Its arguments are the container's command.
package main

import (
	"fmt"
	"os"
	"runtime"

	"wherry.dev/wherry/services/internal/gate"
)

// An exec from any other thread would leave the process without namespaces for a moment, as /proc shows it.
func init() { runtime.LockOSThread() }

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: gate COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	fmt.Fprintln(os.Stderr, gate.Pass(gate.Address, os.Args[1:]))
	os.Exit(1)
}
