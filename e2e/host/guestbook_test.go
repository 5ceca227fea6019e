package host

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// buildGuestbook has the host's Go take the place of the Dockerfile's first stage, which needs a registry.
func buildGuestbook(t *testing.T, u *cluster.User) (image string) {
	image, dir := "wherry-guestbook:"+project, t.TempDir()
	compile := command(t, "go", "-C", "examples/guestbook", "build", "-ldflags=-s -w", "-o", dir, ".")
	compile.Env = append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0", "GOOS=linux")
	cluster.Run(t, compile)
	recipe, err := os.ReadFile(filepath.Join(checkout, "examples/guestbook/Dockerfile"))
	u.Check(err)
	_, last, _ := strings.Cut(string(recipe), "\n\n")
	u.Check(os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(strings.Replace(last, "--from=build ", "", 1)), 0o600))
	docker(t, "build", "--tag", image, dir)
	return image
}

func TestTheGuestbookKeepsItsRowsAndItsDatabaseToItself(t *testing.T) {
	var image string
	// This runs after the namespace and its pods have gone.
	t.Cleanup(func() { cluster.Try(t, command(t, "docker", "rmi", image)) })
	u := newParallelUser(t)
	image = buildGuestbook(t, u)
	example, err := os.ReadFile(filepath.Join(checkout, "examples/guestbook.yaml"))
	u.Check(err)
	postgres := docker(t, "inspect", "--format", "{{.Config.Image}}", docker(t, "compose", "ps", "--quiet", "postgres"))
	manifest := strings.NewReplacer("wherry-guestbook:latest", image, "postgres:17", postgres).Replace(string(example))
	page := u.URLOf(u.Deploy(manifest, cluster.Pod{Name: "stranger"}.Manifest()), "guestbook.localhost")

	u.Expect(u.Browse(page), "200", "Nobody has signed yet.")
	signed, err := u.Browser(nil).PostForm(page, url.Values{"message": {"Ahoy <b>'); --"}})
	u.Check(err)
	u.Check(signed.Body.Close())
	const entry = "Ahoy &lt;b&gt;&#39;); --"
	u.Expect(u.Browse(page), "200", entry)
	u.Expect(u.TryExec("stranger", "connect", "guestbook-db:5432").Output(), "i/o timeout")

	before := u.Pod("guestbook-db-0").UID
	u.Kubectl("delete", "pod", "guestbook-db-0")
	if after := u.AwaitReplicas("guestbook-db", 1)[0].UID; after == before {
		t.Error("the database's pod was not replaced")
	}
	u.AwaitPage(page, "200", entry)
}
