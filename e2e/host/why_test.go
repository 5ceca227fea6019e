package host

import (
	"fmt"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

type breakage = cluster.Breakage

// The indentation of further lines for the pod and the container of cluster.Deployment.
const inPod, inContainer = "\n      ", "\n          "

func web(more ...string) string { return cluster.Deployment("web", 1) + strings.Join(more, "") }

func webWith(old, replacement string) string { return strings.Replace(web(), old, replacement, 1) }

func reapply(u *cluster.User, documents ...string) func() { return func() { u.Deploy(documents...) } }

func ingressTo(u *cluster.User, backend, spec string) string {
	return cluster.Ingress("shop", spec, u.Host("shop")+" Prefix / "+backend)
}

// Each breaks an application and says what `wherry why` has to find.
var breakages = map[string]func(*testing.T, *cluster.User) breakage{
	"too much CPU": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(inContainer, "resources: {requests: {cpu: 900}}"))
		return breakage{Layer: "scheduling", Reason: "InsufficientCPU", Says: []string{"asks for 900 of cpu", "the most that any node has free is"}}
	},
	"too much memory": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(inContainer, "resources: {limits: {memory: 64Ti}}"))
		return breakage{Layer: "scheduling", Reason: "InsufficientMemory", Says: []string{"asks for 64Ti of memory", "the most that any node has free is"}}
	},
	"a node selector": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(inPod, "nodeSelector: {kubernetes.io/os: linus}"))
		return breakage{Layer: "scheduling", Reason: "NoMatchingNode", Says: []string{"kubernetes.io/os=linus", "the nodes have linux"}}
	},
	"a node affinity": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(inPod, "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [ssd]}]}]}}}"))
		return breakage{Layer: "scheduling", Reason: "NoMatchingNode", Says: []string{"disk In ssd"}}
	},
	"an unbound claim": func(t *testing.T, u *cluster.User) breakage {
		t.Cleanup(func() { u.Try("delete", "storageclass", u.Namespace) })
		u.Apply(web(inPod, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"),
			"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: $NAMESPACE, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}")
		return breakage{Layer: "scheduling", Reason: "UnboundClaim", Says: []string{`StorageClass "` + u.Namespace + `" does not exist`}}
	},
	"a missing claim": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(inPod, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"))
		return breakage{Layer: "scheduling", Reason: "MissingClaim", Says: []string{`"data"`}}
	},
	"a taken host port": func(_ *testing.T, u *cluster.User) breakage {
		port := u.FreePort()
		ports := fmt.Sprintf("ports: [{containerPort: 8080, hostPort: %d}]", port)
		u.Run(cluster.Pod{Name: "holder", Container: ports, Spec: cluster.On("node-1")})
		u.Apply(web(inContainer, ports, inPod, cluster.On("node-1")))
		return breakage{Layer: "scheduling", Reason: "HostPortTaken", Says: []string{fmt.Sprint("hostPort ", port), "/holder on node-1"}}
	},
	"a scheduling gate": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(inPod, "schedulingGates: [{name: example.com/approval}]"))
		return breakage{Layer: "scheduling", Reason: "SchedulingGated", Says: []string{"example.com/approval"}}
	},

	"no such image": func(_ *testing.T, u *cluster.User) breakage {
		image := u.EmptyRegistry() + "/app:1"
		u.Apply(webWith("$IMAGE", image))
		return breakage{Layer: "runtime", Reason: "ImageNotFound", Says: []string{image}, Fill: []string{"IMAGE", cluster.Image}}
	},
	"a crash": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(strings.Replace(cluster.Deployment("web", 3), "[serve, ]", `[exit, "3", "no database"]`, 1))
		return breakage{Layer: "runtime", Reason: "CrashLoopBackOff", Says: []string{"exit code 3", "no database"}, Mend: reapply(u, web())}
	},
	"out of memory": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(inPod, `initContainers: [{name: load, image: "$IMAGE", imagePullPolicy: IfNotPresent, command: [specimen, hog, "40"], resources: {limits: {memory: 32Mi}}}]`))
		return breakage{Layer: "runtime", Reason: "OOMKilled", Says: []string{"limit of 32Mi"}}
	},
	"no such executable": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(cluster.Unprobed("web", `command: ["specimen serve"]`))
		return breakage{Layer: "runtime", Reason: "NoSuchExecutable", Says: []string{`no executable "specimen serve"`}}
	},
	"a probe's answer": func(_ *testing.T, u *cluster.User) breakage {
		u.Deploy(web())
		u.Exec("deploy/web", "get", "http://127.0.0.1:8080/fail/ready", "1")
		return breakage{Layer: "runtime", Reason: "ReadinessProbeFailed", Says: []string{"GET /check/ready on port 8080", "statuscode: 503"},
			Mend: func() { u.Exec("deploy/web", "get", "http://127.0.0.1:8080/pass/ready", "1") }}
	},
	"a probe's port": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(webWith("port: 8080", "port: 8081"))
		return breakage{Layer: "runtime", Reason: "ReadinessProbeFailed", Says: []string{"connection refused", "listens on 5353 and 8080"}}
	},
	"an init container": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(inPod, `initContainers: [{name: migrate, image: "$IMAGE", imagePullPolicy: IfNotPresent, command: [specimen, exit, "7", "no schema"]}]`))
		return breakage{Layer: "runtime", Reason: "InitContainerFailed", Says: []string{"Init container migrate", "exit code 7", "no schema"}, Mend: reapply(u, web())}
	},
	"an older build": func(t *testing.T, u *cluster.User) breakage {
		image := "wherry-e2e-build:" + u.Namespace
		docker(t, "tag", cluster.Image, image)
		t.Cleanup(func() {
			u.Kubectl("delete", "deploy/web", "--cascade=foreground")
			docker(t, "rmi", image)
		})
		u.Deploy(webWith("$IMAGE", image))
		build := command(t, "docker", "build", "--quiet", "--tag", image, "-")
		build.Stdin = strings.NewReader("FROM " + cluster.Image + "\nLABEL build=" + u.Namespace)
		cluster.Run(t, build)
		u.Expect(u.Deploy(webWith("$IMAGE", image)), "Warning:", "older build")
		return breakage{Layer: "runtime", Reason: "OlderBuild", Says: []string{image}}
	},

	"a selector": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(), strings.Replace(cluster.Service("web"), "app: web", "app: wbe", 1))
		return breakage{Layer: "networking", Reason: "SelectorMatchesNoPod", Says: []string{"app=wbe", "the nearest labels are app=web"}}
	},
	"a targetPort": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(), strings.Replace(cluster.Service("web"), "8080", "9090", 1))
		return breakage{Subject: "svc/web", Layer: "networking", Reason: "TargetPortClosed", Says: []string{"targetPort 9090", "listens on 5353 and 8080"}}
	},
	"a targetPort's name": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(inContainer, "ports: [{name: http, containerPort: 8080}]"), strings.Replace(cluster.Service("web"), "8080", "htpp", 1))
		return breakage{Subject: "svc/web", Layer: "networking", Reason: "TargetPortNotDeclared", Says: []string{`"htpp"`, "only http"}}
	},
	"a server on loopback": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(cluster.Unprobed("web", `command: [specimen, serve, "-listen=127.0.0.1:8080"], ports: [{containerPort: 8080}]`), cluster.Service("web"))
		return breakage{Subject: "svc/web", Layer: "networking", Reason: "BoundToLoopback", Says: []string{"127.0.0.1:8080"}, Mend: reapply(u, web())}
	},
	"a probed server on loopback": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(cluster.Deployment("web", 5, `"-listen=127.0.0.1:8080"`))
		return breakage{Layer: "networking", Reason: "BoundToLoopback", Says: []string{"127.0.0.1:8080", "readiness probe"}, Mend: reapply(u, web())}
	},
	"a NetworkPolicy": func(_ *testing.T, u *cluster.User) breakage {
		u.Run(cluster.Pod{Name: "client"})
		u.Apply(web(), cluster.Service("web"), "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny-all}, spec: {podSelector: {}}}")
		return breakage{Subject: "svc/web", Layer: "networking", Reason: "BlockedByNetworkPolicy", Says: []string{"deny-all", "8080"},
			Then: func() { u.Expect(u.Exec("client", "get", "http://web", "1"), "web-") }}
	},
	"an Ingress to no Service": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(), cluster.Service("web"), ingressTo(u, "webb", ""))
		return breakage{Subject: "ing/shop", Layer: "networking", Reason: "MissingService", Says: []string{`"webb"`, `the nearest is "web"`}}
	},
	"an Ingress to no port": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(), cluster.Service("web"), strings.Replace(ingressTo(u, "web", ""), "number: 80", "number: 8080", 1))
		return breakage{Layer: "networking", Reason: "MissingServicePort", Says: []string{"port 8080", "only 80"}}
	},
	"an Ingress of no class": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(), cluster.Service("web"), ingressTo(u, "web", "ingressClassName: absent"))
		return breakage{Subject: "ing/shop", Layer: "networking", Reason: "MissingIngressClass", Says: []string{`"absent"`}}
	},
	"an Ingress that is kept out": func(_ *testing.T, u *cluster.User) breakage {
		url := u.URLOf(u.Deploy(web(), cluster.Service("web"), ingressTo(u, "web", "")), u.Host("shop"))
		u.Apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: own}, spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}}")
		return breakage{Subject: "ing/shop", Layer: "networking", Reason: "BlockedByNetworkPolicy", Says: []string{"own does not let the Ingress in"},
			Then: func() { u.Expect(u.Browse(url), "200 web") }}
	},

	"a missing ConfigMap": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(cluster.ConfigMap("settings", "1"), web(inPod, "volumes: [{name: files, configMap: {name: setings}}]"))
		return breakage{Layer: "configuration", Reason: "MissingConfigMap", Says: []string{`"setings"`, `the nearest is "settings"`}}
	},
	"a missing Secret": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(web(inContainer, "env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]"))
		return breakage{Layer: "configuration", Reason: "MissingSecret", Says: []string{"variable PASSWORD", `"db"`}}
	},
	"a missing key": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply(cluster.ConfigMap("settings", "1"), web(inContainer, "env: [{name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: keys}}}]"))
		return breakage{Layer: "configuration", Reason: "MissingKey", Says: []string{`"keys"`, `the nearest is "key"`}}
	},
	"a missing ServiceAccount": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}", web(inPod, "serviceAccountName: robto"))
		return breakage{Layer: "configuration", Reason: "MissingServiceAccount", Says: []string{`"robto"`, `the nearest is "robot"`}}
	},
	"a quota": func(_ *testing.T, u *cluster.User) breakage {
		u.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {pods: 0}}}", cluster.Deployment("web", 2))
		return breakage{Layer: "configuration", Reason: "QuotaExceeded", Says: []string{`"small"`, "limited: pods=0"}}
	},
	"Pod Security": func(_ *testing.T, u *cluster.User) breakage {
		u.Kubectl("label", "namespace", u.Namespace, "pod-security.kubernetes.io/enforce=restricted")
		u.Apply(web())
		return breakage{Layer: "configuration", Reason: "PodSecurity", Says: []string{`"restricted"`, "runAsNonRoot"},
			Then: func() { u.Expect(u.Kubectl("get", "namespace", u.Namespace, "--show-labels"), "enforce=restricted") }}
	},
	"a paused rollout": func(_ *testing.T, u *cluster.User) breakage {
		u.Deploy(web())
		u.Kubectl("rollout", "pause", "deploy/web")
		u.AwaitHealthy("deploy/web")
		u.Kubectl("set", "env", "deploy/web", "VERSION=2")
		return breakage{Layer: "configuration", Reason: "RolloutPaused", Says: []string{"0 of 1"}}
	},
	"a finalizer": func(_ *testing.T, u *cluster.User) breakage {
		u.Deploy(webWith("metadata: {name: web}", "metadata: {name: web, finalizers: [example.com/backup]}"))
		u.Kubectl("delete", "deploy/web", "--wait=false")
		return breakage{Subject: "ns/" + u.Namespace, Layer: "configuration", Reason: "HeldByFinalizer", Says: []string{"example.com/backup"}}
	},
}

func TestWhyNamesTheCauseAndItsFixWorks(t *testing.T) {
	t.Parallel()
	for name, breakIt := range breakages {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			u.Cure(breakIt(t, u))
		})
	}
}
