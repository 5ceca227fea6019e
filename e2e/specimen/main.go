// Specimen is the application that the e2e suites run in their pods. It stands in for a web server, a
// shell and curl, so that the suites need no image but their own.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

var errUsage = errors.New(`usage:
  specimen serve [FLAGS]           answer with the pod's name
  specimen admit                   serve as a webhook for ConfigMaps
  specimen get URL TIMES           fetch URL, on a new connection each time
  specimen load URL                fetch URL until standard input ends, then print the totals
  specimen dial tcp|udp ADDRESS    print the first line that ADDRESS answers
  specimen connect ADDRESS         succeed if ADDRESS accepts a TCP connection
  specimen resolve NAME            print NAME's addresses
  specimen net                     list more for tests of the network
  specimen echo WORD...            print the words
  specimen env                     print the environment
  specimen cat [FILE]              print FILE or standard input
  specimen write FILE TEXT         put TEXT in FILE
  specimen emit BYTES CODE         print BYTES bytes and exit with CODE
  specimen exit CODE MESSAGE       print MESSAGE to standard error and exit with CODE
  specimen fill FILE MEBIBYTES     put that much in FILE
  specimen burn SECONDS            use a core for that long, or until a pipe on standard input ends
  specimen swap FOLDER TARGET      keep exchanging a new FOLDER with a link to TARGET
  specimen cut|mend ADDRESS...     drop what this network namespace sends there, or stop doing so
  specimen adapt                   serve external metrics
  specimen hog MEBIBYTES           use that much memory`)

// exitCodeError ends the program with a code of the test's choosing.
type exitCodeError int

func (e exitCodeError) Error() string { return "exit code " + strconv.Itoa(int(e)) }

func main() {
	err := run(os.Args[1:])
	if code, ok := errors.AsType[exitCodeError](err); ok {
		os.Exit(int(code))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errUsage
	}
	switch verb, args := args[0], args[1:]; {
	case verb == "serve":
		return serve(args)
	case verb == "net":
		return network(args)
	case verb == "admit":
		return admit()
	case verb == "get" && len(args) == 2:
		return get(args[0], number(args[1]))
	case verb == "load" && len(args) == 1:
		return load(args[0])
	case verb == "dial" && len(args) == 2:
		return dial(args[0], args[1])
	case verb == "connect" && len(args) == 1:
		return connect(args[0])
	case verb == "resolve" && len(args) == 1:
		return resolve(args[0])
	case verb == "echo":
		fmt.Println(strings.Join(args, " "))
		return nil
	case verb == "env":
		fmt.Println(strings.Join(os.Environ(), "\n"))
		return nil
	case verb == "cat" && len(args) == 0:
		_, err := io.Copy(os.Stdout, os.Stdin)
		return err
	case verb == "cat" && len(args) == 1:
		content, err := os.ReadFile(args[0])
		fmt.Printf("%s", content)
		return err
	case verb == "write" && len(args) == 2:
		return os.WriteFile(args[0], []byte(args[1]), 0o644)
	case verb == "emit" && len(args) == 2:
		return emit(number(args[0]), number(args[1]))
	case verb == "exit" && len(args) == 2:
		fmt.Fprintln(os.Stderr, args[1])
		return exitCodeError(number(args[0]))
	case verb == "fill" && len(args) == 2:
		return os.WriteFile(args[0], make([]byte, number(args[1])<<20), 0o644)
	case verb == "burn" && len(args) == 1:
		return burn(number(args[0]))
	case verb == "swap" && len(args) == 2:
		return swap(args[0], args[1])
	case verb == "cut":
		return cut(args)
	case verb == "mend":
		return mend(args)
	case verb == "adapt":
		return adapt()
	case verb == "hog" && len(args) == 1:
		fmt.Println(len(strings.Repeat("x", number(args[0])<<20)))
		return nil
	}
	return errUsage
}

func number(word string) int {
	n, err := strconv.Atoi(word)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	return n
}

// emit writes each byte's position modulo a prime, so that a reader notices a lost or repeated block.
func emit(size, code int) error {
	out := bufio.NewWriter(os.Stdout)
	for i := range size {
		if err := out.WriteByte(byte(i % 251)); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return exitCodeError(code)
}
