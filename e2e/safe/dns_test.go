package safe

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestDNSHasEveryKindOfRecordOnEitherNodeOverUDPAndTCP(t *testing.T) {
	u := newUser(t)
	const spec = "selector: {tier: db}, ports: [{name: sql, port: 80, targetPort: 8080}]"
	member := func(name, node string) string {
		return strings.Replace(cluster.Site(name, "hostname: "+name+"\nsubdomain: members\n"+cluster.On(node)).Manifest(), "labels: {", "labels: {tier: db, ", 1)
	}
	u.Deploy(member("a", "node-1"), member("b", "node-2"),
		"{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {"+spec+"}}",
		"{apiVersion: v1, kind: Service, metadata: {name: members}, spec: {clusterIP: None, "+spec+"}}",
		"{apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: db.$NAMESPACE.svc.cluster.local}}")
	db, a, b := u.Kubectl("get", "service", "db", "-o", "jsonpath={.spec.clusterIP}"), u.Pod("a").Status.PodIP, u.Pod("b").Status.PodIP
	domain := "." + u.Namespace + ".svc.cluster.local."
	records := map[string][]string{
		"A db": {db}, "A db." + u.Namespace: {db}, "A db." + u.Namespace + ".svc": {db}, "A db" + domain: {db},
		"A members": {a, b}, "A a.members": {a},
		"A " + strings.ReplaceAll(b, ".", "-") + "." + u.Namespace + ".pod": {b},
		"SRV _sql._tcp.db":      {"db" + domain + ":80"},
		"SRV _sql._tcp.members": {"a.members" + domain + ":8080", "b.members" + domain + ":8080"},
		"PTR " + db:             {"db" + domain},
		"CNAME alias":           {"db" + domain},
	}
	questions := slices.Sorted(maps.Keys(records))
	for client, transport := range map[string]string{"a": "udp", "b": "tcp"} {
		answers := strings.Split(u.Exec(client, append([]string{"net", "ask", transport}, questions...)...), "\n")
		for i, question := range questions {
			if got, want := slices.Sorted(strings.FieldsSeq(answers[i])), slices.Sorted(slices.Values(records[question])); !slices.Equal(got, want) {
				t.Errorf("over %s, %s is %v, want %v", transport, question, got, want)
			}
		}
	}
	// A pod would find its own address in /etc/hosts.
	u.Expect(u.Exec("a", "net", "ask", "udp", "PTR "+b), "b.members"+domain)
	u.Expect(u.TryExec("a", "resolve", "absent"+domain).Stderr, "no such host")
}
