package long

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestThePackageRunsTheDemoWhereverItIsUnpacked(t *testing.T) {
	u := newUser(t)
	out := filepath.Join(t.TempDir(), "some where")
	// Each further platform takes minutes to compile.
	platforms := cmp.Or(os.Getenv("PLATFORMS"), runtime.GOOS+"/"+runtime.GOARCH)
	cluster.Run(t, command(t, "make", "dist", "VERSION="+project, "PLATFORMS="+platforms, "DIST_DIR="+out))
	cluster.Run(t, command(t, "tar", "-C", out, "-xzf", filepath.Join(out, "wherry-"+project+".tar.gz")))
	programs, err := filepath.Glob(filepath.Join(out, "*", "bin", "*", "wherry*"))
	u.Check(cmp.Or(err, cluster.Unless(len(programs) == len(strings.Fields(platforms)), "for %s it has %q", platforms, programs)))
	image := "wherry:dist-" + project
	u.Expect(cluster.Try(t, command(t, "docker", "image", "inspect", image)).Stderr, "No such image")

	var anchor string
	t.Cleanup(func() { cluster.Try(t, command(t, "docker", "rmi", image, anchor)) })
	in := newInstallation(t, u, filepath.Join(out, "wherry-"+project), "package")
	anchor = in.run("docker compose config --images node-1")
	u.Expect(in.run("make demo"), "deployment.apps/hello created", "Hello from hello-")
	u.Expect(in.run("bin/wherry status && bin/wherry version"), "proxy node-2 Healthy", "Client Version: "+project)

	pods := "docker ps --quiet --filter label=wherry.dev/role=container --filter label=wherry.dev/cluster=" + in.name
	before := in.run(pods)
	u.Expect(in.try("WHERRY_POD_RANGE=100.97.0.0/16 make up").Stderr, "cannot change")
	in.run("bin/wherry status && make up")
	if after := in.run(pods); after != before || after == "" {
		t.Errorf("the pods' containers were %q, and are %q", before, after)
	}
}
