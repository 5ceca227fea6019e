// Anchor is the small program behind the containers that outlive an upgrade: the one that holds a
// node's network namespace, the one that holds a pod's, and the ones that forward host ports.
//
// Running containers keep the anchor that they started with, so its command line, the labels that
// it reads and the line that a forwarder prints must stay as they are. It uses the standard library
// only.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

var errUsage = errors.New(`usage:
  anchor pause                      hold a pod's namespaces
  anchor hold [GRACE]               hold a node's; on SIGTERM give its pods GRACE (10s) and remove them
  anchor forward tcp|udp PORT FILE  relay PORT to one of the ADDRESS:PORT lines in FILE
  anchor exists PATH                exit with 0 if PATH exists`)

func main() {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, err)
	if errors.Is(err, errUsage) {
		os.Exit(2)
	}
	os.Exit(1)
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errUsage
	}
	switch mode, args := args[0], args[1:]; {
	case mode == "pause" && len(args) == 0:
		pause(ctx)
		return nil
	case mode == "hold" && len(args) == 0:
		return hold(ctx, "10s")
	case mode == "hold" && len(args) == 1:
		return hold(ctx, args[0])
	case mode == "forward" && len(args) == 3:
		return forward(ctx, args[0], args[1], args[2])
	case mode == "exists" && len(args) == 1:
		_, err := os.Stat(args[0])
		return err
	}
	return errUsage
}

// pause waits for ctx. Where a pod shares its process namespace this is process 1, which inherits
// every orphan and has to reap it.
func pause(ctx context.Context) {
	// Such a pod could otherwise reach the volumes that are mounted here, through /proc/1/root.
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0)
	exited := make(chan os.Signal, 1)
	signal.Notify(exited, syscall.SIGCHLD)
	for {
		select {
		case <-ctx.Done():
			return
		case <-exited:
		}
		for {
			if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
				break
			}
		}
	}
}
