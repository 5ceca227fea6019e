package long

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestAnUpgradeMigratesTheDatabaseAndRestartsNoApplication(t *testing.T) {
	first, clone := newUser(t), t.TempDir()
	cluster.Run(t, command(t, "sh", "-c", `{ git ls-files -z --cached --others --exclude-standard; printf '.env\0'; } | tar --null --ignore-failed-read -cT - | tar -xC "$0"`, clone))
	in := newInstallation(t, first, clone, "upgrade")
	in.settings = append(in.settings, "WHERRY_IMAGE_TAG="+in.name, "QUICK=0")
	in.run("make up")
	older := in.name + "-older"
	docker(t, "tag", "wherry:"+in.name, "wherry:"+older)
	defer docker(t, "rmi", "wherry:"+older)

	u := in.NewUser(t)
	port := u.FreePort()
	u.Deploy(cluster.Deployment("web", 2), cluster.LoadBalancer("web", port))
	applications := func() string {
		return in.run(`for role in holder sandbox container forwarder; do docker ps --quiet --filter label=wherry.dev/role=$role --filter label=wherry.dev/cluster=$COMPOSE_PROJECT_NAME; done |
			xargs docker inspect --format '{{.Name}} {{.Image}} {{.State.StartedAt}}'`)
	}
	before, gateway := applications(), in.run("docker compose ps --quiet gateway")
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
	if after := applications(); after != before {
		t.Errorf("the containers were\n%s\nand are\n%s", before, after)
	}
	u.Expect(in.try("WHERRY_IMAGE_TAG="+older+" docker compose run --rm --no-deps gateway").Output(),
		fmt.Sprintf("its schema is version %d and this gateway knows only %d; run the newer Wherry", next, next-1))
}
