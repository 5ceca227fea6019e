package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// wherry runs the command against a server, with a kubeconfig whose namespace is "team".
func wherry(t *testing.T, server http.HandlerFunc, stdin string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	running := httptest.NewServer(server)
	defer running.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"test": {Server: running.URL}},
		Contexts:       map[string]*api.Context{"test": {Cluster: "test", Namespace: "team"}},
		CurrentContext: "test",
	}, kubeconfig); err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	command := newCommand()
	command.SetArgs(append(args, "--kubeconfig", kubeconfig))
	command.SetIn(strings.NewReader(stdin))
	command.SetOut(&out)
	command.SetErr(&errs)
	err = command.Execute()
	return out.String(), errs.String(), err
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestApplySendsEveryFileInOneRequest(t *testing.T) {
	dir := folderWith(t, map[string]string{
		"a.yaml":    "\ufeffa: 1",
		"b.json":    "\xff\xfe{\x00}\x00", // as Windows PowerShell saves it
		"notes.txt": "no manifest",
	})
	var requests []string
	server := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests = append(requests, fmt.Sprint(r.URL, " ", string(body)))
		fmt.Fprint(w, `{"objects": [{"kind": "ConfigMap", "name": "a", "action": "created"}]}`)
	}
	stdout, _, err := wherry(t, server, "c: 3", "apply", "-f", dir, "-f", "-", "--dry-run")

	want := "/apply?dryRun=All&namespace=team a: 1\n---\n{}\n---\nc: 3"
	if len(requests) != 1 || requests[0] != want {
		t.Errorf("sent %q, want %q", requests, want)
	}
	if err != nil || stdout != "configmap/a created (dry run)\n" {
		t.Errorf("printed %q: %v", stdout, err)
	}
}

func TestApplyFailsUnlessTheFileServes(t *testing.T) {
	const objects = `"objects": [{"kind": "Pod", "name": "web", "action": "created"}]`
	const first = `{"applied": {` + objects + `}}`
	for stream, want := range map[string]string{
		first + `{"result": {"waited": "5s", ` + objects + `, "problems": [{"object": "pod/web", "message": "no such\u001b image"}]}}`: `after 5s:.*pod/web\s+no such\\x1b image`,
		first: "the file is stored, but the wait was cut short",
	} {
		stdout, stderr, err := wherry(t, answer(http.StatusOK, stream), "", "apply", "-f", "-", "--wait", "5s")
		if stdout != "pod/web created\n" || err == nil || !regexp.MustCompile("(?s)"+want).MatchString(stderr+err.Error()) {
			t.Errorf("printed %q and %q: %v", stdout, stderr, err)
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	two := folderWith(t, map[string]string{"a.yaml": "a: 1\nb: 2\n", "b.yaml": "\tc"})
	for _, c := range []struct {
		server     http.HandlerFunc
		path, want string
	}{
		{answer(400, `{"kind": "Status", "message": "document 2, line 5: a tab"}`), two, "b.yaml from line 5"},
		{answer(401, `{"kind": "Status", "message": "Unauthorized"}`), two, "Unauthorized"},
		{answer(404, "<html>"), two, "is it a Wherry cluster?"},
		{nil, t.TempDir(), "holds no .yaml, .yml or .json file"},
		{nil, filepath.Join(two, "c.yaml"), "c.yaml: no such file"},
	} {
		if _, _, err := wherry(t, c.server, "", "apply", "-f", c.path); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q in it", err, c.want)
		}
	}
}

func TestChangesReadsEveryPage(t *testing.T) {
	pages := map[string]string{
		"6": `{"revision": 7, "changes": [{"revision": 7, "verb": "create", "resource": "deployments", "name": "web"}]}`,
		"7": `{"revision": 8, "changes": [{"revision": 8, "cause": 7, "verb": "create", "resource": "replicasets", "name": "web-1"}]}`,
		"8": `{"revision": 8, "changes": []}`,
	}
	server := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, pages[r.FormValue("after")]) }
	stdout, _, err := wherry(t, server, "", "changes", "--after", "6")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(stdout) {
		cells := strings.Fields(line)
		got = append(got, cells[0], cells[1], cells[len(cells)-1])
	}
	if want := "REVISION CAUSE OBJECT 7 - deployments/web 8 7 replicasets/web-1"; strings.Join(got, " ") != want {
		t.Errorf("printed:\n%s", stdout)
	}
}
