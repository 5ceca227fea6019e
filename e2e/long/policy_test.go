package long

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func policy(name, spec string) string {
	return fmt.Sprintf("apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: %s}\nspec: {%s}", name, spec)
}

func expectDropped(u *cluster.User, pod, address string) {
	u.Expect(u.TryExec(pod, "connect", address).Output(), "i/o timeout")
}

func TestAPolicyAdmitsOnlyItsPeersAndTheProbes(t *testing.T) {
	u := newParallelUser(t)
	other := cluster.NewUser(t)
	u.Deploy(policy("db", `podSelector: {matchLabels: {app: db}}, ingress: [{ports: [{port: http}], from: [
  {podSelector: {matchLabels: {app: web}}}, {namespaceSelector: {matchLabels: {friend-of: $NAMESPACE}}}]}]`))
	u.Run(
		cluster.Pod{Name: "db", Spec: cluster.On("node-1"), Container: "ports: [{name: http, containerPort: 8080}]\nreadinessProbe: {tcpSocket: {port: 5353}, periodSeconds: 1, timeoutSeconds: 30}"},
		cluster.Pod{Name: "web", Spec: cluster.On("node-2")})
	other.Run(cluster.Pod{Name: "web", Spec: cluster.On("node-1")})
	u.Deploy(cluster.Service("db"))
	db := u.Pod("db").Status.PodIP

	u.Expect(u.Exec("web", "get", "http://db", "1"), "db")
	expectDropped(u, "web", db+":5353")
	expectDropped(other, "web", db+":8080")

	u.Kubectl("label", "namespace", other.Namespace, "friend-of="+u.Namespace)
	u.Expect(other.Exec("web", "get", "http://"+db+":8080", "1"), "db")
	u.Kubectl("label", "pod", "web", "app=former", "--overwrite")
	u.Until("the relabelled pod is kept out", func() error { return cluster.Has(u.TryExec("web", "connect", "db:80").Output(), "i/o timeout") })
	u.Kubectl("delete", "networkpolicy", "db")
	u.Expect(u.Exec("web", "get", "http://db", "1"), "db")
}

func TestAPodIsUnderItsEgressPolicyFromItsFirstPacket(t *testing.T) {
	u := newParallelUser(t)
	u.Run(cluster.Pod{Name: "server", Spec: cluster.On("node-2")})
	server := u.Pod("server").Status.PodIP
	const clients = "podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [server]}]}, policyTypes: [Egress]"
	u.Apply(policy("closed", clients),
		cluster.Pod{Name: "hasty", Command: `[specimen, connect, "` + server + `:8080"]`, Spec: "restartPolicy: Never"}.Manifest())
	u.Run(cluster.Pod{Name: "client", Spec: cluster.On("node-1")})
	if pod := u.AwaitPod("hasty", "has ended", cluster.HasEnded); pod.Status.Phase != corev1.PodFailed {
		t.Error("a new pod got a connection out")
	}
	u.Expect(u.Kubectl("logs", "hasty"), "i/o timeout")
	expectDropped(u, "client", "10.96.0.10:53")

	u.Deploy(cluster.Service("server"), policy("allowed", clients+`, egress: [
  {to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}, podSelector: {matchLabels: {k8s-app: kube-dns}}}]},
  {to: [{ipBlock: {cidr: 10.244.0.0/16, except: [`+u.Pod("client").Status.PodIP+`/32]}}], ports: [{port: 8000, endPort: 9000}]}]`))
	u.Expect(u.Exec("client", "get", "http://server", "1"), "server")
	expectDropped(u, "client", server+":5353")
}
