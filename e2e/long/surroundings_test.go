package long

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

const loginSecret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {user: ada, password: hunter2}}"

// buildOnBusybox builds an image that is removed when the test has ended.
func buildOnBusybox(t *testing.T, u *cluster.User, instructions string) string {
	dir, image := t.TempDir(), project+"-"+u.Namespace
	u.Check(os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM busybox\n"+instructions), 0o600))
	docker(t, "build", "--quiet", "--tag", image, dir)
	t.Cleanup(func() {
		u.Kubectl("delete", "pods", "--all")
		// A pod that has ended is deleted at once, and its containers follow.
		u.Until("the image is removed", func() error {
			removal := cluster.Try(t, command(t, "docker", "rmi", image))
			return cluster.Unless(removal.Code == 0, "%s", removal.Output())
		})
	})
	return "image: " + image + ", imagePullPolicy: Never"
}

func TestCommandAndArgsAgainstEntrypointAndCmd(t *testing.T) {
	u := newShellUser(t)
	image := buildOnBusybox(t, u, `ENTRYPOINT ["echo", "entrypoint"]`+"\n"+`CMD ["cmd"]`)
	finishPod(u, "app", `containers:
  - {name: neither, `+image+`}
  - {name: command, `+image+`, command: [echo, command]}
  - {name: args, `+image+`, args: [args]}
  - {name: both, `+image+`, command: [echo, $(A)], args: [$(B), $$(A), $(UNSET)], env: [{name: A, value: a}, {name: B, value: $(A)b}]}`)
	for name, want := range map[string]string{"neither": "entrypoint cmd", "command": "command", "args": "entrypoint args", "both": "a ab $(A) $(UNSET)"} {
		expectEqual(t, name, u.Kubectl("logs", "app", "-c", name), want)
	}
}

func TestEverySourceOfVariables(t *testing.T) {
	u := newShellUser(t)
	u.Deploy(cluster.ConfigMap("settings", "blue"), loginSecret,
		"{apiVersion: v1, kind: Service, metadata: {name: my-db}, spec: {ports: [{name: sql, port: 5432}]}}")
	pod := finishPod(u, "app", scratch+`
initContainers: [{name: init, $BUSYBOX, `+atWork+`, command: [sh, -c, 'echo "MADE=''by init''" >/work/env']}]
containers:
  - {name: app, $BUSYBOX, command: [env], workingDir: /made, resources: {requests: {cpu: 10m}, limits: {memory: 32Mi}},
     envFrom: [{configMapRef: {name: settings}}, {prefix: DB_, secretRef: {name: login}}, {secretRef: {name: none, optional: true}}],
     env: [
       {name: KEY, valueFrom: {configMapKeyRef: {name: settings, key: key}}},
       {name: USER, valueFrom: {secretKeyRef: {name: login, key: user}}},
       {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}},
       {name: HOST, valueFrom: {fieldRef: {fieldPath: status.hostIP}}},
       {name: LABEL, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}},
       {name: CPU, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}},
       {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}},
       {name: FILE, valueFrom: {fileKeyRef: {volumeName: work, path: env, key: MADE}}}]}`)
	address := u.Kubectl("get", "service", "my-db", "-o", "jsonpath={.spec.clusterIP}")
	u.Expect(u.Kubectl("logs", "app", "-c", "app"), "key=blue", "DB_password=hunter2", "KEY=blue", "USER=ada", "NODE="+pod.Spec.NodeName, "HOST="+pod.Status.HostIP,
		"LABEL=app", "CPU=10", "MEMORY=32", "FILE=by init", "MY_DB_SERVICE_HOST="+address, "MY_DB_SERVICE_PORT_SQL=5432", "MY_DB_PORT=tcp://"+address+":5432")

	finishPod(u, "unlinked", "enableServiceLinks: false\ncontainers: [{name: app, $BUSYBOX, command: [env]}]")
	if env := u.Kubectl("logs", "unlinked"); strings.Contains(env, "MY_DB") || !strings.Contains(env, "KUBERNETES_SERVICE_PORT=443") {
		t.Errorf("without Service links:\n%s", env)
	}
}

func TestHostNamesAndResolvers(t *testing.T) {
	u := newShellUser(t)
	const show = "\ncontainers: [{name: app, $BUSYBOX, command: [sh, -c, 'hostname; cat /etc/hosts; echo resolver; cat /etc/resolv.conf; echo end']}]"
	domain := u.Namespace + ".svc.cluster.local"
	for name, c := range map[string]struct {
		spec string
		want []string
	}{
		"named": {"hostname: db\nsubdomain: all\nhostAliases: [{ip: 192.0.2.1, hostnames: [a, b]}]\ndnsConfig: {searches: [example.com], options: [{name: ndots, value: '2'}]}", []string{
			"db # Kubernetes-managed hosts file.", "db.all." + domain + " db 192.0.2.1 a b",
			"resolver search " + domain + " svc.cluster.local cluster.local example.com nameserver 10.96.0.10 options ndots:2 end",
		}},
		"full": {"subdomain: all\nsetHostnameAsFQDN: true\ndnsPolicy: Default", []string{"full.all." + domain + " # Kub", "resolver nameserver 10.96.0.10 end"}},
		"none": {"hostnameOverride: other\ndnsPolicy: None\ndnsConfig: {nameservers: [192.0.2.2]}", []string{"other # Kub", "resolver nameserver 192.0.2.2 end"}},
		"node": {"hostNetwork: true\nnodeName: node-2", []string{"node-2 # Kubernetes-managed hosts file (host network).", "resolver nameserver 10.96.0.10 end"}},
	} {
		finishPod(u, name, c.spec+show)
		u.Expect(u.Kubectl("logs", name), c.want...)
	}
}

func TestAHostNetworkPodLivesInItsNodesNamespace(t *testing.T) {
	u := newShellUser(t)
	u.Deploy(cluster.Deployment("web", 1), cluster.Service("web"))
	pod := runPod(u, "app", `hostNetwork: true
nodeName: node-1
dnsPolicy: ClusterFirstWithHostNet
containers: [{name: app, $BUSYBOX, command: [sh, -c, 'trap exit TERM; httpd -p 18080 -h /etc; sleep 9999 & wait'], readinessProbe: {httpGet: {path: /hosts, port: 18080}}}]`)
	expectEqual(t, "the pod's address", pod.Status.PodIP, u.Kubectl("get", "node", "node-1", "-o", "jsonpath={.status.addresses[0].address}"))
	holder := docker(t, "compose", "ps", "--quiet", "node-1")
	expectEqual(t, "the namespace", u.Shell("app", "app", "readlink /proc/self/ns/net"),
		docker(t, "run", "--rm", "--network", "container:"+holder, "busybox", "readlink", "/proc/self/ns/net"))
	u.Expect(u.Shell("app", "app", "wget -qO- http://web"), "web-")
	u.Expect(u.Kubectl("get", "--raw", "/api/v1/namespaces/"+u.Namespace+"/pods/app:18080/proxy/hosts"), "(host network)")
}

func TestProcessAndIPCNamespaces(t *testing.T) {
	u := newShellUser(t)
	const namespaces = "readlink /proc/self/ns/pid; readlink /proc/self/ns/ipc"
	of := func(pod, container string) [2]string {
		return [2]string(strings.Fields(u.Shell(pod, container, namespaces)))
	}
	const two = "containers: [{name: a, $IDLE}, {name: b, $IDLE, securityContext: {runAsUser: 65535, runAsGroup: 65535}}]"
	runPod(u, "plain", two)
	runPod(u, "shared", "shareProcessNamespace: true\n"+two)
	runPod(u, "host", "hostPID: true\nhostIPC: true\ncontainers: [{name: a, $IDLE}]")
	host := [2]string(strings.Fields(docker(t, "run", "--rm", "--network=none", "--pid=host", "--ipc=host", "busybox", "sh", "-c", namespaces)))
	if a, b := of("plain", "a"), of("plain", "b"); a[0] == b[0] || a[1] != b[1] || a[0] == host[0] || a[1] == host[1] {
		t.Errorf("a plain pod has %v and %v, and the host %v", a, b, host)
	}
	expectEqual(t, "shared namespaces", of("shared", "a"), of("shared", "b"))
	expectEqual(t, "the host's namespaces", of("host", "a"), host)
	// The sandbox has the pod's volumes, also those that a container may only read.
	u.Expect(u.Shell("shared", "b", "cat /proc/1/cmdline; ls /proc/1/root/ 2>&1 || :"), "pause", "Permission denied")
}
