package long

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

const shelf = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shelf}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boats.$NAMESPACE.example.com}
spec:
  group: $NAMESPACE.example.com
  scope: Namespaced
  names: {plural: boats, kind: Boat}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: $NAMESPACE.example.com/v1
kind: Boat
metadata: {name: skiff}
oars: 2`

const (
	stock = `cd /shelf; mkdir -p own/deep empty; echo words >own/deep/file; dd if=/dev/urandom of=large bs=1M count=5; ln own/deep/file hard; ln -s /etc outside; ln -s ../none own/dangling; ` +
		`mkfifo pipe; chown -R 1234:5678 own; chmod 2750 own; chmod 4711 large; chown 77:88 .; chmod 1770 .`
	inventory = `cd /shelf; find . ! -name 'count*' | sort | xargs stat -c '%N %F %u:%g %a %h'; cat hard; sha256sum large`
	// A copy that is not of one moment can have a second count which is ahead of the first.
	counting = `[sh, -c, 'cd /shelf; [ -e count-z ] && exec sleep 3600; while :; do echo >>count-a; echo >>count-z; usleep 20000; done']`
)

func TestABackupBringsAnApplicationBackOnAnotherCluster(t *testing.T) {
	image := "wherry-guestbook:" + project
	t.Cleanup(func() { cluster.Try(t, command(t, "docker", "rmi", image)) })
	u := newUser(t)
	cluster.Run(t, command(t, "make", "offline-images"))
	port, file := u.FreePort(), filepath.Join(t.TempDir(), "monday")
	defer u.Try("delete", "crd", "boats."+u.Namespace+".example.com")
	u.Deploy(shelf, cluster.Deployment("web", 1), cluster.LoadBalancer("web", port), cluster.Pod{
		Name: "keeper", Image: "busybox:latest", Command: counting, Container: "imagePullPolicy: Never\nvolumeMounts: [{name: shelf, mountPath: /shelf}]",
		Spec: "terminationGracePeriodSeconds: 1\nvolumes: [{name: shelf, persistentVolumeClaim: {claimName: shelf}}]",
	}.Manifest())
	page := u.URLOf(u.Deploy(u.Guestbook(checkout, image)), "guestbook.localhost")
	signed, err := u.Browser(nil).PostForm(page, url.Values{"message": {"Before the backup"}})
	u.Check(err)
	u.Check(signed.Body.Close())
	u.Kubectl("exec", "keeper", "--", "sh", "-ec", stock)
	u.Kubectl("create", "secret", "generic", "vault", "--from-literal=word=sesame")
	contents, address := u.Kubectl("exec", "keeper", "--", "sh", "-c", inventory), u.Kubectl("get", "service", "web", "-o", "jsonpath={.spec.clusterIP}")
	token, alice := u.Kubectl("create", "token", "default"), filepath.Join(t.TempDir(), "alice")
	u.Check(os.WriteFile(alice, []byte(operate(t, u, "user", "add", u.Namespace, "--role", "edit", "-n", u.Namespace).Stdout), 0o600))
	defer operate(t, u, "user", "rm", u.Namespace)

	u.Expect(operate(t, u, "backup", file, "--kubeconfig", alice).Stderr, "cannot post path")
	u.Expect(operate(t, u, "backup", "--volumes", file).Output(), "claim "+u.Namespace+"/shelf copied", "as of revision")
	u.Expect(u.Kubectl("exec", "keeper", "--", "echo", "not paused"), "not paused")
	u.Expect(operate(t, u, "restore", file).Stderr, "the cluster is not empty")

	in := newInstallation(t, u, checkout, "restored")
	in.start()
	for damage, complaint := range map[string]string{"truncate -s -100 $0": "truncated", "printf XXXX | dd of=$0 bs=1 seek=900000 conv=notrunc": "altered"} {
		u.Expect(in.try(fmt.Sprintf("cp %[1]s %[1]s.bad && sh -c '%[2]s' %[1]s.bad && wherry restore %[1]s.bad", file, damage)).Stderr, complaint)
	}
	u.Expect(in.run("wherry restore --dry-run "+file), "can be restored")
	if made := in.run("docker volume ls --quiet --filter label=wherry.dev/role=claim --filter label=wherry.dev/cluster=" + in.name); made != "" {
		t.Errorf("%s was made before the restore", made)
	}
	u.Expect(in.run("wherry restore "+file), "claim "+u.Namespace+"/shelf restored", "are restored")

	there := in.NewUser(t)
	there.Namespace = u.Namespace
	there.AwaitReplicas("web", 1)
	there.Until("the application answers", func() error { _, err := there.Visit(port); return err })
	there.AwaitPage(page, "200", "Before the backup")
	there.AwaitReplicas("keeper", 1)
	if restored := there.Kubectl("exec", "keeper", "--", "sh", "-c", inventory); restored != contents {
		t.Errorf("the volume had\n%s\nand has\n%s", contents, restored)
	}
	there.Kubectl("exec", "keeper", "--", "sh", "-xc", `ahead=$(($(wc -l </shelf/count-a) - $(wc -l </shelf/count-z))); [ $ahead = 0 -o $ahead = 1 ]`)
	there.Expect(there.Kubectl("get", "service", "web"), address)
	there.Expect(there.Kubectl("get", "boat", "skiff", "-o", "yaml"), "oars: 2")
	// The old kubeconfig and ca.crt know only the first cluster's authority.
	there.Expect(there.Kubectl("--kubeconfig", alice, "--server", there.Config.Host, "get", "secret", "vault", "-o", "yaml"), "c2VzYW1l")
	for _, dir := range []string{u.Dir, there.Dir} {
		there.Expect(in.run(fmt.Sprintf("curl --noproxy '*' -sS --cacert %s/ca.crt -H 'Authorization: Bearer %s' %s/api", dir, token, there.Config.Host)), "APIVersions")
	}
	there.Kubectl("scale", "deployment", "web", "--replicas=2")
	there.AwaitReplicas("web", 2)
	in.run("wherry status")
}
