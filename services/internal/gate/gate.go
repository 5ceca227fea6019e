// Package gate holds a container's command back until its network is there.
//
// The engine makes a container's network namespace and runs its command in one step. So a container
// that is its own sandbox starts as the gate, which listens in that namespace and becomes the command
// when the agent says so.
package gate

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// Address is in the abstract namespace of Unix sockets, of which each network namespace has its own.
const Address = "@wherry-gate"

// Pass replaces this process with command, once a caller at address has sent a byte. The caller's
// connection ends at that moment. Pass does not listen at all for a command that it could not run
// just as the engine would.
func Pass(address string, command []string) error {
	program, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	// Under no_new_privs, a program gets those only from a process that has them, as the engine's does.
	if hasCapabilities(program) {
		return fmt.Errorf("%s has capabilities of its own", program)
	}
	if err := await(address); err != nil {
		return fmt.Errorf("waiting for the pod's network: %w", err)
	}
	return fmt.Errorf("exec %s: %w", program, syscall.Exec(program, command, os.Environ()))
}

func hasCapabilities(program string) bool {
	_, err := syscall.Getxattr(program, "security.capability", nil)
	return err == nil
}

// await does without package net, which would double the size of the program. Its sockets close on exec.
func await(address string) error {
	listener, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err == nil {
		err = syscall.Bind(listener, &syscall.SockaddrUnix{Name: address})
	}
	if err == nil {
		err = syscall.Listen(listener, 1)
	}
	for err == nil {
		var caller int
		if caller, _, err = syscall.Accept4(listener, syscall.SOCK_CLOEXEC); err == nil {
			if n, _ := syscall.Read(caller, make([]byte, 1)); n == 1 {
				return nil
			}
			// That agent has gone, and the next will call.
			err = syscall.Close(caller)
		}
	}
	return err
}
