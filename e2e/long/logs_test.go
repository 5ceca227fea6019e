package long

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestALogIsRotatedAndFollowedAcrossIt(t *testing.T) {
	u := newParallelUser(t)
	const lines, batch, kept = 45_000, 1000, 30_000_000
	line := func(n int) string { return fmt.Sprintf("%06d %s", n, strings.Repeat("x", 992)) }
	u.Run(cluster.Pod{Name: "app", Command: "[specimen, cat]", Container: "stdin: true"})
	attach := u.Command("attach", "--stdin", "--quiet", "app")
	input, err := attach.StdinPipe()
	u.Check(err)
	u.Check(attach.Start())
	defer func() { _, _ = attach.Process.Kill(), attach.Wait() }()
	ctx, cancel := context.WithTimeout(t.Context(), cluster.Patience)
	defer cancel()
	stream, err := u.CoreV1().Pods(u.Namespace).GetLogs("app", &corev1.PodLogOptions{Follow: true}).Stream(ctx)
	u.Check(err)
	defer stream.Close()

	followed := bufio.NewScanner(stream)
	for first := 0; first < lines; first += batch {
		var text strings.Builder
		for n := range batch {
			text.WriteString(line(first+n) + "\n")
		}
		_, err := input.Write([]byte(text.String()))
		u.Check(err)
		for n := range batch {
			if !followed.Scan() || followed.Text() != line(first+n) {
				t.Fatalf("want line %d, got %.20q (%v)", first+n, followed.Text(), followed.Err())
			}
		}
	}

	left := u.Kubectl("logs", "app")
	count := strings.Count(left, "\n") + 1
	if len(left) > kept || len(left) < kept/2 || !strings.HasPrefix(left, line(lines-count)) || !strings.HasSuffix(left, line(lines-1)) {
		t.Errorf("want the last 20 to 30 MB without a gap, got %d bytes in %d lines from %.6s", len(left), count, left)
	}
}
