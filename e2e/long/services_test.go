package long

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestEveryTypeOfServiceLeadsToItsPods(t *testing.T) {
	u := newParallelUser(t)
	service := func(name, spec string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {%s}}", name, spec)
	}
	u.Run(cluster.Pod{Name: "client"})
	u.Deploy(cluster.Deployment("web", 2)+"\n          ports: [{name: http, containerPort: 8080}]",
		service("named", "type: NodePort, selector: {app: web}, ports: [{port: 80, targetPort: http}]"),
		service("headless", "clusterIP: None, selector: {app: web}"),
		service("alias", "type: ExternalName, externalName: named.$NAMESPACE.svc.cluster.local"),
		service("manual", "ports: [{port: 80}]"))
	pods := u.AwaitReplicas("web", 2)
	nodePort := u.Kubectl("get", "service", "named", "-o", "jsonpath={.spec.ports[0].nodePort}")
	for _, host := range []string{"named", "alias", net.JoinHostPort(pods[0].Status.HostIP, nodePort), net.JoinHostPort(pods[1].Status.HostIP, nodePort)} {
		if got := u.Answerers("client", "http://"+host); !slices.Equal(got, cluster.Names(pods)) {
			t.Errorf("%s is answered by %v, want %v", host, got, cluster.Names(pods))
		}
	}
	want := slices.Sorted(slices.Values([]string{pods[0].Status.PodIP, pods[1].Status.PodIP}))
	if got := slices.Sorted(strings.FieldsSeq(u.Exec("client", "resolve", "headless"))); !slices.Equal(got, want) {
		t.Errorf("the headless Service resolves to %v, want %v", got, want)
	}

	for _, pod := range pods {
		u.Apply(fmt.Sprintf("{apiVersion: v1, kind: Endpoints, metadata: {name: manual}, subsets: [{addresses: [{ip: %s}], ports: [{port: 8080}]}]}", pod.Status.PodIP))
		awaitField(u, "endpointslices -l kubernetes.io/service-name=manual", "{.items[*].endpoints[*].addresses[*]}", pod.Status.PodIP)
		u.AwaitOutput("exec client -- specimen get http://manual 1", pod.Name)
	}
}

func TestAPodThatIsStoppingIsATerminatingEndpoint(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(cluster.Pod{Name: "web", Command: "[specimen, serve, -stubborn]", Spec: "terminationGracePeriodSeconds: 150"}.Manifest(), cluster.Service("web"))
	defer u.Try("delete", "pod", "web", "--now")
	const conditions = "{range .items[*].endpoints[*].conditions}{.ready} {.serving} {.terminating}{end}"
	awaitField(u, "endpointslices", conditions, "true true false")
	awaitField(u, "endpoints/web", "{.subsets[*].addresses[*].targetRef.name}", "web")
	u.Kubectl("delete", "pod", "web", "--wait=false")
	awaitField(u, "endpointslices", conditions, "false true true")
	awaitField(u, "endpoints/web", "{.subsets}", "")
}
