package recipe

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/node-agent/engine"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func podWith(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	return parse[corev1.Pod](t, `{metadata: {name: web, namespace: shop, labels: {b: '"2"', a: one}}, status: {podIP: 10.244.1.2}, spec: {`+spec+`}}`)
}

var sources = Sources{
	ConfigMaps:  map[string]*corev1.ConfigMap{"settings": {Data: map[string]string{"MODE": "fast"}, BinaryData: map[string][]byte{"blob": {0}}}},
	Secrets:     map[string]*corev1.Secret{"keys": {Data: map[string][]byte{"KEY": []byte("$(MODE)")}}, "binary": {Data: map[string][]byte{"K": {0}}}},
	Allocatable: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")},
}

func orError[T any](value T, err error) string {
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(value)
}

func TestExpand(t *testing.T) {
	env := Variables{"A": "1", "B": "$(A)", "EMPTY": ""}
	for text, want := range map[string]string{
		"$(A)-$(A)": "1-1", "$(B)": "$(A)", "$(EMPTY)": "", "$(C)": "$(C)", "$$(A)": "$(A)", "$$$(A)": "$1",
		"$A ${A} $": "$A ${A} $", "$(A": "$(A", "$()": "$()", "$(x$(A))": "$(x$(A))", "$(A $$": "$(A $",
	} {
		if got := env.Expand(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteByte("$()AB"[random.IntN(5)])
		}
		if got := env.Expand(strings.ReplaceAll(text.String(), "$", "$$")); got != text.String() {
			t.Fatalf("%q, escaped, became %q", text.String(), got)
		}
	}
}

func TestEnvironment(t *testing.T) {
	for container, want := range map[string]string{
		`envFrom: [{configMapRef: {name: settings}}, {prefix: X_, secretRef: {name: keys}}], env: [{name: L, value: $(L)-$(MODE)-$(Z)}, {name: Z}]`: "map[L:link-fast-$(Z) MODE:fast X_KEY:$(MODE) Z:]",
		`envFrom: [{secretRef: {name: none, optional: true}}]`:                                                      "map[L:link]",
		`envFrom: [{secretRef: {name: none}}]`:                                                                      `secret "none" not found`,
		`env: [{name: V, valueFrom: {configMapKeyRef: {name: settings, key: blob}}}]`:                               "couldn't find key blob in ConfigMap shop/settings",
		`env: [{name: L, valueFrom: {secretKeyRef: {name: keys, key: none, optional: true}}}]`:                      "map[L:link]",
		`env: [{name: L, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]`:                                        "map[L:10.244.1.2]",
		`env: [{name: L, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a']"}}}]`:                              "map[L:one]",
		`env: [{name: L, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}]`:                  "map[L:1024]",
		`resources: {limits: {cpu: 250m}}, env: [{name: L, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]`: "map[L:1]",
		`envFrom: [{secretRef: {name: binary}}]`:                                                                    "the variable K holds a NUL byte, which no environment can; mount the value as a file instead",
	} {
		pod := podWith(t, "containers: [{name: app, "+container+"}]")
		if got := orError(Environment(pod, pod.Spec.Containers[0], sources, Variables{"L": "link"})); got != want {
			t.Errorf("%s\n got %s\nwant %s", container, got, want)
		}
	}
}

func TestLinks(t *testing.T) {
	var s cache.State
	for _, text := range []string{
		`{metadata: {namespace: default, name: kubernetes}, spec: {clusterIP: 10.96.0.1}}`,
		`{metadata: {namespace: default, name: other}, spec: {clusterIP: 10.96.0.2}}`,
		`{metadata: {namespace: shop, name: headless}, spec: {clusterIP: None}}`,
		`{metadata: {namespace: shop, name: my-db}, spec: {clusterIP: 10.96.0.3, ports: [{name: s-q, port: 5, protocol: UDP}]}}`,
	} {
		service := parse[corev1.Service](t, text)
		s.Set(cache.RefOf(service), service, cache.Stamp{})
	}
	want := Variables{"KUBERNETES_SERVICE_HOST": "10.96.0.1"}
	if got := Links(&s, podWith(t, "enableServiceLinks: false")); !maps.Equal(got, want) {
		t.Errorf("without links: %v", got)
	}
	maps.Copy(want, Variables{
		"MY_DB_SERVICE_HOST": "10.96.0.3", "MY_DB_SERVICE_PORT": "5", "MY_DB_SERVICE_PORT_S_Q": "5", "MY_DB_PORT": "udp://10.96.0.3:5",
		"MY_DB_PORT_5_UDP": "udp://10.96.0.3:5", "MY_DB_PORT_5_UDP_PROTO": "udp", "MY_DB_PORT_5_UDP_PORT": "5", "MY_DB_PORT_5_UDP_ADDR": "10.96.0.3",
	})
	if got := Links(&s, podWith(t, "")); !maps.Equal(got, want) {
		t.Errorf("with links: %v", got)
	}
}

func TestContent(t *testing.T) {
	sources := sources
	sources.Tokens = map[TokenFile]string{{"v", "token"}: "issued"}
	for volume, want := range map[string]string{
		`configMap: {name: settings}`: `map[MODE:-rw-r--r-- "fast" blob:-rw-r--r-- "\x00"]`,
		`secret: {secretName: keys, defaultMode: 256, items: [{key: KEY, path: a/b}]}`: `map[a/b:-r-------- "$(MODE)"]`,
		`secret: {secretName: none, optional: true, items: [{key: KEY, path: a}]}`:     `map[]`,
		`configMap: {name: none}`:                                                   `configmap "none" not found`,
		`configMap: {name: settings, items: [{key: none, path: a}]}`:                "configmap references non-existent config key: none",
		`downwardAPI: {items: [{path: l, fieldRef: {fieldPath: metadata.labels}}]}`: `map[l:-rw-r--r-- "a=\"one\"\nb=\"\\\"2\\\"\""]`,
		`projected: {sources: [{serviceAccountToken: {path: token}}, {configMap: {name: settings, items: [{key: MODE, path: ca.crt, mode: 448}]}},
		  {downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}}]}`: `map[ca.crt:-rwx------ "fast" namespace:-rw-r--r-- "shop" token:-rw-r--r-- "issued"]`,
		`projected: {sources: [{serviceAccountToken: {path: other}}]}`: ErrNoToken.Error(),
	} {
		pod := podWith(t, "volumes: [{name: v, "+strings.ReplaceAll(volume, "\t", "")+"}]")
		files, err := Content(pod, pod.Spec.Volumes[0], sources)
		shown := map[string]string{}
		for name, file := range files {
			shown[name] = fmt.Sprintf("%s %q", file.Mode, file.Data)
		}
		if got := orError(shown, err); got != want {
			t.Errorf("%s\n got %s\nwant %s", volume, got, want)
		}
	}
}

func TestUser(t *testing.T) {
	for _, c := range []struct{ image, pod, container, want string }{
		{"app", "", "", ""},
		{"app:staff", "runAsGroup: 5", "", "app:5"},
		{"", "runAsUser: 1, runAsGroup: 5", "runAsUser: 2", "2:5"},
		{"7:8", "supplementalGroupsPolicy: Strict", "", ""},
		{"7:8", "supplementalGroupsPolicy: Strict", "runAsUser: 2", "the engine can leave out the image's groups only for a container with a runAsGroup; set one, or drop supplementalGroupsPolicy: Strict"},
		{"7:0", "runAsNonRoot: true", "", ""},
		{"", "runAsNonRoot: true", "", "container has runAsNonRoot and image will run as root"},
		{"7", "runAsNonRoot: true", "runAsUser: 0", "container's runAsUser breaks non-root policy"},
		{"app", "", "runAsNonRoot: true", "container has runAsNonRoot and image has non-numeric user (app), cannot verify user is non-root"},
	} {
		pod := podWith(t, fmt.Sprintf("securityContext: {%s}, containers: [{name: app, securityContext: {%s}}]", c.pod, c.container))
		spec, err := Spec(pod, pod.Spec.Containers[0], engine.Image{User: c.image}, nil)
		if got := orError(spec.Security.User, err); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestNames(t *testing.T) {
	pod := podWith(t, `hostname: db, subdomain: all, hostAliases: [{ip: 10.0.0.1, hostnames: [a, b]}],
  dnsConfig: {nameservers: [10.0.0.2], searches: [cluster.local, example.com], options: [{name: ndots, value: "2"}, {name: edns0}]}`)
	if got := Hosts(pod); !strings.HasSuffix(got, "10.244.1.2\tdb.all.shop.svc.cluster.local\tdb\n10.0.0.1\ta\tb\n") {
		t.Errorf("hosts:\n%s", got)
	}
	want := "search shop.svc.cluster.local svc.cluster.local cluster.local example.com\nnameserver 10.96.0.10\nnameserver 10.0.0.2\noptions ndots:2 edns0\n"
	if got := ResolvConf(pod); got != want {
		t.Errorf("resolv.conf:\n%s", got)
	}
	pod.Name, pod.Spec.Hostname = strings.Repeat("a", 62)+"-b", ""
	if got := Hostname(pod); got != strings.Repeat("a", 62) {
		t.Errorf("a long name became the host name %q", got)
	}
}

func TestRefusal(t *testing.T) {
	const (
		whole   = "resources: {limits: {memory: 2Gi}}, "
		half    = "resources: {limits: {memory: 1Gi}}"
		all     = "resources: {requests: {memory: 2Gi}}"
		exceeds = "a limit on the pod's memory that leaves one of its containers none"
	)
	for spec, want := range map[string]string{
		`volumes: [{name: kube-api-access-x, projected: {sources: [{serviceAccountToken: {path: token}}]}}, {name: v, emptyDir: {}}]`: "",
		`hostUsers: false, volumes: [{name: v, nfs: {path: /}}]`:                                                                      `hostUsers: false, nfs (volume "v")`,
		`securityContext: {sysctls: [{name: kernel/msgmax}, {name: kernel.shm_rmid_forced}]}`:                                         "the sysctl kernel.msgmax",
		`ephemeralContainers: [{name: e, volumeDevices: [{name: v}]}]`:                                                                "",
		whole + "initContainers: [{name: i}], containers: [{name: a}]":                                                                "",
		whole + "containers: [{name: a, " + half + "}, {name: b, " + half + "}]":                                                      "",
		whole + "containers: [{name: a, " + all + "}, {name: b}]":                                                                     exceeds,
		whole + "initContainers: [{name: i, restartPolicy: Always}], containers: [{name: a, " + all + "}]":                            exceeds,
	} {
		if want != "" {
			want = "Wherry does not support " + want + "; remove that from the pod to run it"
		}
		if got := Refusal(podWith(t, spec)); got != want {
			t.Errorf("%s: %s", spec, got)
		}
	}
}

// A kind of volume that a later Kubernetes adds must be refused, not mounted empty.
func TestEveryOtherVolumeIsRefused(t *testing.T) {
	for field := range reflect.TypeFor[corev1.VolumeSource]().Fields() {
		volume := corev1.Volume{Name: "v"}
		reflect.ValueOf(&volume.VolumeSource).Elem().FieldByIndex(field.Index).Set(reflect.New(field.Type.Elem()))
		refusal := Refusal(&corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{volume}}})
		if supported := slices.Contains([]string{"ConfigMap", "Secret", "EmptyDir", "Projected", "DownwardAPI", "HostPath", "Image", "PersistentVolumeClaim", "Ephemeral"}, field.Name); supported != (refusal == "") {
			t.Errorf("%s: the refusal is %q", field.Name, refusal)
		}
	}
}
