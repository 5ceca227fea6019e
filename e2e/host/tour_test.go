package host

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

var (
	// shownCommand is a line with a prompt, and the lines up to the next one or the end of the block.
	shownCommand = regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`\n].*\n|\n)*)")
	// varying is what differs from one run to the next: numbers, generated names, the lines of a tree, and what took long.
	varying      = regexp.MustCompile(`Its longest wait.*|Waiting:.*|\S*([0-9│├└*]|hello-)\S*`)
	changesState = regexp.MustCompile(`^(wherry (apply|undo|delete)|kubectl patch) `)
)

func TestTheToursCommandsPrintWhatItShows(t *testing.T) {
	// Not beside the newcomer, who builds wherry-hello:latest again: `why` would find an older build.
	u := newUser(t)
	tour, err := os.ReadFile(filepath.Join(checkout, "docs/tour.md"))
	u.Check(err)
	commands := shownCommand.FindAllStringSubmatch(string(tour), -1)
	if len(commands) != strings.Count(string(tour), "\n$ ") || len(commands) == 0 {
		t.Fatalf("found %d of the tour's commands", len(commands))
	}
	t.Cleanup(func() { tryWherry(t, u, "delete", "-f", "examples/hello.yaml") })
	for _, shown := range commands {
		line, words := strings.ReplaceAll(shown[1], "127.0.0.1:8080", u.OnHost(8080)), strings.Fields(varying.ReplaceAllString(shown[2], ""))
		if strings.HasPrefix(line, "wherry undo ") {
			line = "wherry undo " + lastRevision(t, u, "svc/hello")
		}
		run := func() error {
			shell := command(t, "sh", "-c", line)
			shell.Env = append(os.Environ(), "KUBECONFIG="+u.Kubeconfig(), "KUBECACHEDIR="+t.TempDir())
			result := cluster.Try(t, shell)
			if err := cluster.Has(result.Output(), words...); err != nil {
				return err
			}
			return cluster.Unless((result.Code != 0) == strings.Contains(shown[2], "✗"), "%s ended with %d:\n%s", line, result.Code, result.Output())
		}
		if changesState.MatchString(line) {
			u.Check(run())
		} else {
			u.Until(line, run)
		}
	}
}

func lastRevision(t *testing.T, u *cluster.User, object string) string {
	var history struct{ Changes []struct{ Revision int } }
	u.Check(json.Unmarshal([]byte(wherry(t, u, "history", object, "-o", "json")), &history))
	return strconv.Itoa(history.Changes[len(history.Changes)-1].Revision)
}
