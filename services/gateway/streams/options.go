package streams

import (
	"net/url"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Options returns what a request for a stream asks for, as admission is to see it. It is nil for
// the log, which is only read.
func Options(subresource string, query url.Values) runtime.Object {
	c, container := channelsOf(query), query.Get("container")
	switch subresource {
	case "exec":
		return &corev1.PodExecOptions{Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, TTY: c.Tty, Container: container, Command: query["command"]}
	case "attach":
		return &corev1.PodAttachOptions{Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, TTY: c.Tty, Container: container}
	case "portforward":
		options := &corev1.PodPortForwardOptions{}
		for text := range strings.SplitSeq(strings.Join(query["ports"], ","), ",") {
			// The stream itself refuses what is not a port.
			if port, err := strconv.ParseUint(text, 10, 16); err == nil {
				options.Ports = append(options.Ports, int32(port))
			}
		}
		return options
	}
	return nil
}
