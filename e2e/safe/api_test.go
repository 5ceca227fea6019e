package safe

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/e2e/cluster"
)

const asYAML = "Content-Type: application/yaml"

func newUser(t *testing.T) *cluster.User {
	t.Helper()
	t.Parallel()
	return cluster.NewUser(t)
}

func TestOfWritersWithOneResourceVersionExactlyOneWins(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.ConfigMap("prize", "nobody"))
	configMaps := u.CoreV1().ConfigMaps(u.Namespace)

	for round := range 20 {
		read, err := configMaps.Get(t.Context(), "prize", metav1.GetOptions{})
		u.Check(err)
		var (
			writers  sync.WaitGroup
			attempts [2]*corev1.ConfigMap
			outcomes [2]error
		)
		for i := range attempts {
			attempts[i] = read.DeepCopy()
			attempts[i].Data["key"] = strconv.Itoa(2*round + i)
			writers.Go(func() { _, outcomes[i] = configMaps.Update(t.Context(), attempts[i], metav1.UpdateOptions{}) })
		}
		writers.Wait()

		winner, loser := 0, 1
		if outcomes[0] != nil {
			winner, loser = 1, 0
		}
		if outcomes[winner] != nil || !apierrors.IsConflict(outcomes[loser]) {
			t.Fatalf("want one success and one conflict, got %v", outcomes)
		}
		stored, err := configMaps.Get(t.Context(), "prize", metav1.GetOptions{})
		u.Check(err)
		if got, want := stored.Data["key"], attempts[winner].Data["key"]; got != want {
			t.Fatalf("the winner wrote %s, but %s is stored", want, got)
		}
	}
}

func TestBadInputIsRefusedAndNothingIsStored(t *testing.T) {
	u := newUser(t)
	apply := "/apply?namespace=" + u.Namespace
	configMaps := "/api/v1/namespaces/" + u.Namespace + "/configmaps"
	pods := "/api/v1/namespaces/" + u.Namespace + "/pods"
	good := cluster.ConfigMap("good", "value")
	broken := "apiVersion: v1\nkind: ConfigMap\nmetadata:\n\tname: tabbed\n"
	invalid := cluster.Pod{Name: "invalid", Container: "ports: [{containerPort: 70000}]", Spec: "restartPolicy: Sometimes"}.Manifest()
	badFields := []string{"spec.containers[0].ports[0].containerPort", "spec.restartPolicy"}

	for _, c := range []struct {
		name, path, body, header string
		code                     int32
		says                     []string
	}{
		{"broken YAML in a file", apply, cluster.File(good, broken), asYAML, 400, []string{"document 2", "line 9"}},
		{"broken YAML", configMaps, broken, asYAML, 400, []string{"line 4"}},
		{"an invalid object in a file", apply, cluster.File(good, invalid), asYAML, 422, badFields},
		{"an invalid object", pods, invalid, asYAML, 422, badFields},
		{"an unknown kind", apply, cluster.File(good, "apiVersion: v1\nkind: Dinghy\nmetadata: {name: d}"), asYAML, 400, []string{"Dinghy"}},
		{"a body over 3 MiB", configMaps, good + "\n#" + strings.Repeat("x", 3<<20), asYAML, 413, nil},
		{"a file over 32 MiB", apply, good + "\n#" + strings.Repeat("x", 32<<20), asYAML, 413, nil},
		{"no token", apply, good, "Authorization:", 401, nil},
		{"a wrong token", configMaps, good, "Authorization: Bearer wrong", 401, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			u := u.In(t)
			var status metav1.Status
			u.Decode(u.Request(http.MethodPost, c.path, c.body, asYAML, c.header), int(c.code), &status)
			if status.Kind != "Status" || status.Status != metav1.StatusFailure || status.Code != c.code {
				t.Errorf("want a Status that says Failure and %d, got %+v", c.code, status)
			}
			u.Expect(status.Message, c.says...)
			for _, path := range []string{configMaps + "/good", configMaps + "/tabbed", pods + "/invalid"} {
				if answer := u.Request(http.MethodGet, path, ""); answer.Code != http.StatusNotFound {
					t.Errorf("%s answered %d: %s", path, answer.Code, answer.Body)
				}
			}
		})
	}
}

func TestAFileMayBeLargerThanOneObject(t *testing.T) {
	u := newUser(t)
	var documents []string
	for i := range 5 {
		documents = append(documents, cluster.ConfigMap("large-"+strconv.Itoa(i), strings.Repeat("x", 900<<10)))
	}
	u.Expect(u.Apply(documents...), "configmap/large-0 created", "configmap/large-4 created")
}

func TestAPodPostedAsYAMLRuns(t *testing.T) {
	u := newUser(t)
	var created corev1.Pod
	u.Decode(u.Request(http.MethodPost, "/api/v1/namespaces/"+u.Namespace+"/pods", cluster.Pod{Name: "posted"}.Manifest(), asYAML), http.StatusCreated, &created)
	if created.UID == "" || created.Spec.RestartPolicy != corev1.RestartPolicyAlways {
		t.Errorf("the pod came back without a UID or its defaults: %s", &created)
	}
	u.AwaitPod("posted", "is ready", cluster.IsReady)
}
