package long

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

const lastRelease = "faee914"

// applications lists the containers that an upgrade must leave alone, with when each started.
func (in *installation) applications() string {
	in.t.Helper()
	return in.run(`for role in holder sandbox container forwarder; do docker ps --quiet --filter label=wherry.dev/role=$role --filter label=wherry.dev/cluster=$COMPOSE_PROJECT_NAME; done |
		xargs docker inspect --format '{{.Name}} {{.Image}} {{.State.StartedAt}}' | sort`)
}

const diary = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: diary}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Secret
metadata: {name: vault}
stringData: {word: sesame}`

func TestTheLastReleaseUpgradesWithItsApplicationsRunning(t *testing.T) {
	first, release := newUser(t), t.TempDir()
	if cluster.Try(t, command(t, "git", "cat-file", "-e", lastRelease)).Code != 0 {
		t.Skip("this checkout lacks the history that has the last release: run `git fetch --unshallow`")
	}
	cluster.Run(t, command(t, "make", "offline-images"))
	cluster.Run(t, command(t, "sh", "-ec", `git archive `+lastRelease+` | tar -xC "$0"; [ ! -e .env ] || cp .env "$0"`, release))
	in := newInstallation(t, first, release, "release")
	in.settings = append(in.settings, "WHERRY_IMAGE_TAG="+in.name, "QUICK=1")
	in.run("make up")

	u := in.NewUser(t)
	port := u.FreePort()
	u.Deploy(diary, cluster.Deployment("web", 2), cluster.LoadBalancer("web", port), cluster.Pod{
		Name: "writer", Image: "busybox:latest", Command: "[sleep, '3600']",
		Container: "imagePullPolicy: Never\nvolumeMounts: [{name: diary, mountPath: /diary}, {name: vault, mountPath: /vault}]",
		Spec:      "terminationGracePeriodSeconds: 1\nvolumes: [{name: diary, persistentVolumeClaim: {claimName: diary}}, {name: vault, secret: {secretName: vault}}]",
	}.Manifest())
	u.Kubectl("exec", "writer", "--", "sh", "-c", "echo monday >/diary/page")
	expectData := func() error {
		return cluster.Has(u.Try("exec", "writer", "--", "cat", "/diary/page", "/vault/word").Output(), "monday", "sesame")
	}
	before, stopVisiting := in.applications(), u.KeepVisiting(port)

	in.folder = checkout
	in.run("make up")
	in.run("wherry status")
	u.Check(expectData())
	u.Expect(u.Kubectl("get", "secret", "vault", "-o", "yaml"), "c2VzYW1l")
	u.Expect(u.CLI("", "trace", "deploy/web").Output(), "deployment/web stored with 2 replicas", "bound to node-")
	u.Expect(u.CLI("", "backup", "--volumes", filepath.Join(t.TempDir(), "backup")).Output(), "/diary copied", "as of revision")
	u.AwaitHealthy("deploy/web")
	u.Check(stopVisiting())
	// There is one more now, for the LoadBalancer's node port, which the release did not open.
	u.Expect(in.applications(), strings.Split(before, "\n")...)

	// What is new since has to work on the release's anchor.
	front := cluster.Ingress("front", "", u.Host("site")+" Prefix / site")
	u.AwaitPage(u.URLOf(u.Deploy(cluster.Site("site", "").Manifest(), cluster.Service("site"), front), u.Host("site")), "200")

	// A newer anchor restarts the pods, and loses nothing.
	in.start()
	u.Until("the pod has its data again", expectData)
	u.Until("the application answers", func() error { _, err := u.Visit(port); return err })
}

func TestAnUpgradeMigratesTheDatabaseAndRestartsNoApplication(t *testing.T) {
	first, clone := newUser(t), t.TempDir()
	cluster.Run(t, command(t, "sh", "-c", `{ git ls-files -z --cached --others --exclude-standard; printf '.env\0'; } | tar --null --ignore-failed-read -cT - | tar -xC "$0"`, clone))
	in := newInstallation(t, first, clone, "upgrade")
	in.settings = append(in.settings, "WHERRY_IMAGE_TAG="+in.name, "QUICK=0")
	// The suite has built these services already, so of `make up` only the anchor is left to build.
	in.run(fmt.Sprintf("docker tag wherry:%s wherry:%s && scripts/build-images node-1 && docker compose up -d --wait --no-build", project, in.name))

	u := in.NewUser(t)
	port := u.FreePort()
	u.Deploy(cluster.Deployment("web", 2), cluster.LoadBalancer("web", port))
	before, gateway := in.applications(), in.run("docker compose ps --quiet gateway")
	stopVisiting := u.KeepVisiting(port)

	migrations, err := filepath.Glob(filepath.Join(clone, "migrations", "*.sql"))
	u.Check(err)
	next := len(migrations) + 1
	u.Check(os.WriteFile(filepath.Join(clone, "migrations", fmt.Sprintf("%05d_next.sql", next)), []byte("-- +goose Up\nALTER TABLE segments ADD COLUMN note text DEFAULT 'migrated';\n"), 0o644))
	in.run("echo '// The next release.' >>go.mod && docker compose up -d --build --wait")

	u.Expect(in.run(`docker compose exec -T postgres psql -U wherry -Atc 'SELECT note FROM segments'`), "migrated")
	u.Check(cluster.Unless(in.run("docker compose ps --quiet gateway") != gateway, "the gateway was not replaced"))
	u.Deploy(cluster.Deployment("next", 1))
	u.Kubectl("delete", "deployment", "next", "--cascade=foreground")
	u.Check(stopVisiting())
	if after := in.applications(); after != before {
		t.Errorf("the containers were\n%s\nand are\n%s", before, after)
	}
	u.Expect(in.try("WHERRY_IMAGE_TAG="+project+" docker compose run --rm --no-deps gateway").Output(),
		fmt.Sprintf("its schema is version %d and this gateway knows only %d; run the newer Wherry", next, next-1))
}
