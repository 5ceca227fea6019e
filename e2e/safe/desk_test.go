package safe

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// The suite's image has no editor and no diff, so kubectl is given this program as both.
const (
	editVariable = "WHERRY_E2E_EDIT"
	diffVariable = "WHERRY_E2E_DIFF"
)

func TestMain(m *testing.M) {
	if from, to, ok := strings.Cut(os.Getenv(editVariable), " => "); ok {
		content, err := os.ReadFile(os.Args[1])
		exitOn(err)
		exitOn(os.WriteFile(os.Args[1], []byte(strings.ReplaceAll(string(content), from, to)), 0o600))
		return
	}
	if os.Getenv(diffVariable) != "" {
		live, merged := linesUnder(os.Args[1]), linesUnder(os.Args[2])
		os.Exit(min(printMissing("-", live, merged)+printMissing("+", merged, live), 1))
	}
	m.Run()
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func linesUnder(dir string) (lines []string) {
	entries, err := os.ReadDir(dir)
	exitOn(err)
	for _, entry := range entries {
		content, err := fs.ReadFile(os.DirFS(dir), entry.Name())
		exitOn(err)
		lines = slices.AppendSeq(lines, strings.Lines(string(content)))
	}
	return lines
}

func printMissing(mark string, lines, from []string) (count int) {
	for _, line := range lines {
		if !slices.Contains(from, line) {
			fmt.Print(mark, " ", line)
			count++
		}
	}
	return count
}

// withProgram runs kubectl with this program as the one that a variable of kubectl's names.
func withProgram(t *testing.T, u *cluster.User, variable, role string, args ...string) cluster.Result {
	t.Helper()
	self, err := os.Executable()
	u.Check(err)
	command := u.Command(args...)
	command.Env = append(command.Env, variable+"="+self, role)
	return cluster.Try(t, command)
}

func kubectlEdit(t *testing.T, u *cluster.User, object, from, to string) cluster.Result {
	t.Helper()
	return withProgram(t, u, "KUBE_EDITOR", editVariable+"="+from+" => "+to, "edit", object)
}

func kubectlDiff(t *testing.T, u *cluster.User, manifest string, flags ...string) cluster.Result {
	t.Helper()
	return withProgram(t, u, "KUBECTL_EXTERNAL_DIFF", diffVariable+"=1", append([]string{"diff", "-f", save(t, u, t.TempDir(), "file.yaml", manifest)}, flags...)...)
}

func save(t *testing.T, u *cluster.User, dir, name, manifest string) (path string) {
	t.Helper()
	path = filepath.Join(dir, name)
	u.Check(os.WriteFile(path, []byte(u.Fill(manifest)), 0o600))
	return path
}
