package static

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/mirror"
)

func manifest(name, spec string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: " + name + "}\nspec: {" + spec + " containers: [{name: app, image: app}]}\n"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileBecomesAPodWithItsDefaults(t *testing.T) {
	pod, err := parse([]byte(manifest("web", "")), "one")
	must(t, err)
	if pod.Namespace != "default" || pod.Name != "web-one" || pod.Spec.NodeName != "one" || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways || !mirror.IsStatic(pod.UID) {
		t.Errorf("got %v", pod)
	}
	for _, c := range []struct {
		content, node string
		same          bool
	}{
		{"---\n# A comment.\n" + manifest("web", "") + "---\n", "one", true},
		{`{"kind": "Pod", "apiVersion": "v1", "metadata": {"name": "web"}, "spec": {"containers": [{"name": "app", "image": "app"}]}}`, "one", true},
		{manifest("web", "hostname: other,"), "one", false},
		{manifest("web", ""), "two", false},
	} {
		other, err := parse([]byte(c.content), c.node)
		must(t, err)
		if (other.UID == pod.UID) != c.same {
			t.Errorf("on %s, being the same pod should be %t for:\n%s", c.node, c.same, c.content)
		}
	}
}

func TestABadFileSaysWhatIsWrong(t *testing.T) {
	for content, want := range map[string]string{
		"":        "it is empty",
		"kind: [": "it is not YAML",
		"words":   "kind Pod",
		"{apiVersion: apps/v1, kind: Deployment}":                                                      "kind Pod",
		manifest("a", "") + "---\n" + manifest("b", ""):                                                "several documents",
		manifest(`""`, ""):                                                                             "metadata.name is required",
		manifest("Web", ""):                                                                            "metadata.name: Invalid value",
		manifest("a", "restartPolcy: Never,"):                                                          `unknown field "restartPolcy"`,
		manifest("a", "volumes: [{name: ../up, emptyDir: {}}],"):                                       "spec.volumes[0].name",
		manifest("a", "serviceAccount: admin,"):                                                        "cannot refer to",
		manifest("a", "imagePullSecrets: [{name: login}],"):                                            "cannot refer to",
		manifest("a", "volumes: [{name: v, configMap: {name: other}}],"):                               "cannot refer to",
		manifest("a", "initContainers: [{name: i, image: i, envFrom: [{secretRef: {name: login}}]}],"): "cannot refer to",
	} {
		if _, err := parse([]byte(content), "one"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q, for:\n%s", err, want, content)
		}
	}
}

func TestABadFileHarmsNoOtherNorItsOwnLastPod(t *testing.T) {
	f := folder{path: filepath.Join(t.TempDir(), "one"), node: "one"}
	write := func(name, content string) { must(t, os.WriteFile(filepath.Join(f.path, name), []byte(content), 0o600)) }
	expect := func(want string) {
		t.Helper()
		pods, got, err := f.read()
		must(t, err)
		for _, pod := range pods {
			got = append(got, pod.Name)
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("")
	must(t, os.Mkdir(f.path, 0o700))
	write("a.yaml", manifest("a", ""))
	write("a.yaml.bak", manifest("a", "hostname: old,"))
	write(".swap", "\x00")
	write("big", strings.Repeat("#", maxFileBytes+1))
	must(t, syscall.Mkfifo(filepath.Join(f.path, "pipe"), 0o600))
	expect("a.yaml.bak: a.yaml defines the pod default/a-one too; big: it is larger than 1 MiB; pipe: it is not a regular file; a-one")
	for _, name := range []string{"a.yaml.bak", "big", "pipe"} {
		must(t, os.Remove(filepath.Join(f.path, name)))
	}
	write("a.yaml", "")
	expect("a.yaml: it is empty; a-one")
	write("a.yaml", manifest("b", ""))
	expect("b-one")
	must(t, os.RemoveAll(f.path))
	expect("")
}
