package host

import (
	"encoding/base64"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func tryWherry(t *testing.T, u *cluster.User, args ...string) cluster.Result {
	t.Helper()
	return cluster.Try(t, command(t, "wherry", append(args, "--kubeconfig", u.Kubeconfig())...))
}

func wherry(t *testing.T, u *cluster.User, args ...string) string {
	t.Helper()
	return cluster.Run(t, command(t, "wherry", append(args, "--kubeconfig", u.Kubeconfig())...))
}

func TestAUserHasTheirRoleUntilTheyAreRemoved(t *testing.T) {
	u := newParallelUser(t)
	name, kubeconfig := "alice-"+u.Namespace, filepath.Join(t.TempDir(), "kubeconfig")
	u.Expect(tryWherry(t, u, "user", "add", name, "--role", "editor").Stderr, `there is no role "editor"`)
	u.Check(os.WriteFile(kubeconfig, []byte(wherry(t, u, "user", "add", name, "--role", "edit", "-n", u.Namespace)), 0o600))
	u.Expect(tryWherry(t, u, "user", "add", name, "--role", "view").Stderr, "exists")
	u.Expect(wherry(t, u, "user", "ls"), name+" edit "+u.Namespace)

	u.Kubectl("--kubeconfig", kubeconfig, "create", "configmap", "hers")
	u.Expect(u.Kubectl("--kubeconfig", kubeconfig, "auth", "whoami"), "Username "+name)
	u.Expect(u.Try("--kubeconfig", kubeconfig, "auth", "can-i", "create", "roles").Stdout, "no")
	u.Expect(u.Try("--kubeconfig", kubeconfig, "get", "secrets", "-n", "kube-system").Stderr,
		`User "`+name+`" cannot list resource "secrets" in API group "" in the namespace "kube-system"`)
	u.Expect(cluster.Try(t, command(t, "wherry", "store", "ls", "--kubeconfig", kubeconfig)).Stderr, `cannot get path "/store/keys"`)
	u.Expect(wherry(t, u, "audit", "--user", name), "create 201 "+u.Namespace+" configmaps/hers", "list 403 kube-system secrets")

	key := "/registry/configmaps/" + u.Namespace + "/hers"
	u.Expect(wherry(t, u, "store", "ls", "configmaps/"+u.Namespace), key)
	u.Expect(wherry(t, u, "store", "get", key), "kind: ConfigMap", "name: hers")
	u.Expect(wherry(t, u, "store", "stats"), "Revision:", "configmaps")

	wherry(t, u, "user", "rm", name)
	u.Expect(u.Try("--kubeconfig", kubeconfig, "get", "configmaps").Stderr, "must be logged in")
	u.Expect(u.Try("get", "rolebindings").Stderr, "No resources found")
	u.Expect(tryWherry(t, u, "user", "rm", name).Stderr, "there is no user")
}

func TestSecretsStayHiddenAndReadableThroughRotations(t *testing.T) {
	u := newUser(t)
	const value = "swordfish-swordfish"
	u.Kubectl("create", "secret", "generic", "before", "--from-literal", "k="+value)
	u.Kubectl("create", "configmap", "plain", "--from-literal", "k=marlin-marlin")
	cluster.Run(t, command(t, "make", "rotate-storage-key"))
	u.Until("the gateway has changed keys", func() error {
		return cluster.Has(docker(t, "compose", "logs", "gateway"), "changing to the new storage key")
	})
	u.Kubectl("create", "secret", "generic", "after", "--from-literal", "k="+value)

	old, err := os.ReadFile(filepath.Join(u.Dir, "token"))
	u.Check(err)
	cluster.Run(t, command(t, "make", "rotate-token"))
	u.Expect(u.Try("--token", string(old), "get", "secrets").Stderr, "must be logged in")
	u.Reconnect()

	encoded := base64.StdEncoding.EncodeToString([]byte(value))
	for _, name := range []string{"before", "after"} {
		u.Expect(wherry(t, u, "store", "get", "secrets/"+u.Namespace+"/"+name), "k: "+encoded)
	}
	dump := docker(t, "compose", "exec", "--no-TTY", "--user", "postgres", "postgres", "pg_dump", "--username", "wherry")
	if !strings.Contains(dump, hex.EncodeToString([]byte("marlin-marlin"))) {
		t.Error("the dump lacks a ConfigMap's value, so it shows nothing")
	}
	for place, text := range map[string]string{"the dump": dump, "a service's log": docker(t, "compose", "logs")} {
		for _, form := range []string{value, encoded, hex.EncodeToString([]byte(value)), hex.EncodeToString([]byte(encoded))} {
			if strings.Contains(text, form) {
				t.Errorf("%s holds %s", place, form)
			}
		}
	}
}
