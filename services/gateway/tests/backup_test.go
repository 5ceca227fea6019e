package tests

import (
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/backup"
	"wherry.dev/wherry/services/internal/pki"
)

const treasures = `
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: buried-treasure}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, clusterIP: 10.96.7.7, ports: [{port: 80, nodePort: 30777}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {disk: fast, arch: old}}, spec: {taints: [{key: own, effect: NoSchedule}, {key: node.kubernetes.io/unreachable, effect: NoExecute}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}}
---
{apiVersion: v1, kind: Secret, metadata: {name: wherry-node-n2, namespace: kube-system}, type: wherry.dev/node}
`

func TestARestoredClusterHasTheObjectsAndTakesTheOldCredentials(t *testing.T) {
	first, ctx := start(t)
	first.Post("/apply", boatDefinition).Want(200)
	first.Post("/apply", treasures).Want(200)
	token, err := first.Clients().CoreV1().ServiceAccounts("default").CreateToken(ctx, "robot", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(t, err)
	certificate := first.Issue(pki.Subject{Name: "carol"})

	// The second restore is of a restored cluster.
	last := first
	for range 2 {
		taken := last.Post("/backup", "").Want(200).Body
		g := testbed.Start(t)
		g.Post("/apply", `{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {arch: new}}}`).Want(200)
		before := testbed.Decode[corev1.SecretList](g.Get("/api/v1/secrets")).ResourceVersion
		watch := g.Open("GET", "/api/v1/secrets?watch=1&resourceVersion="+before, "")
		g.Post("/restore?dryRun=All", taken).Want(200)
		g.Get("/api/v1/namespaces/default/secrets/s").Want(404)
		report := testbed.Decode[backup.Report](g.Post("/restore", taken).Want(200))
		if missing := fmt.Sprint(report.MissingNodes); last == first && missing != "[n2]" {
			t.Errorf("the missing nodes are %s", missing)
		}
		if events, _ := io.ReadAll(watch.Body); !strings.Contains(string(events), `"code":410`) {
			t.Errorf("a watch from before the restore got %s", events)
		}
		must(t, watch.Body.Close())

		old := testbed.Decode[corev1.Secret](last.Get("/api/v1/namespaces/default/secrets/s"))
		secret := testbed.Decode[corev1.Secret](g.Get("/api/v1/namespaces/default/secrets/s").Want(200))
		served, _ := strconv.ParseInt(testbed.Decode[corev1.SecretList](last.Get("/api/v1/secrets")).ResourceVersion, 10, 64)
		if revision, _ := strconv.ParseInt(secret.ResourceVersion, 10, 64); string(secret.Data["key"]) != "buried-treasure" || secret.UID != old.UID || revision <= served {
			t.Errorf("got %+v, after revision %d", secret, served)
		}
		if strings.Contains(testbed.Dump(t, g.Database), hex.EncodeToString([]byte("buried-treasure"))) {
			t.Error("a restored Secret is not encrypted")
		}
		g.Get(boats).Want(200)
		g.Get("/api/v1/namespaces/kube-system/secrets/wherry-node-n2").Want(404)
		for _, spec := range []string{"clusterIP: 10.96.7.7, ports: [{port: 80}]", "type: NodePort, ports: [{port: 80, nodePort: 30777}]"} {
			g.Post("/api/v1/namespaces/default/services", "{apiVersion: v1, kind: Service, metadata: {name: rival}, spec: {"+spec+"}}").Want(422, "already allocated")
		}
		if node := g.Get("/api/v1/nodes/n1").Want(200, `"disk":"fast"`, `"arch":"new"`, `"key":"own"`); strings.Contains(node.Body, "unreachable") {
			t.Errorf("the node took a taint of its condition: %s", node.Body)
		}
		// These clients trust the first cluster's authority alone.
		for _, gateway := range []*testbed.Gateway{g, g.StartGateway()} {
			for name, caller := range map[string]*testbed.Gateway{"robot": gateway.WithToken(token.Status.Token), "carol": gateway.As(certificate)} {
				caller.Config.CAData = first.Config.CAData
				caller.Get(pods).Want(403, name+`" cannot list`)
			}
		}
		fresh := g.As(certificate).Open("GET", "/version", "")
		must(t, fresh.Body.Close())
		if shown := fresh.TLS.PeerCertificates; shown[1].CheckSignatureFrom(shown[1]) == nil {
			t.Error("a self-signed authority is shown first, where OpenSSL would stop")
		}
		g.WithToken(first.Config.BearerToken).Get(pods).Want(401)
		g.Post("/restore", taken).Want(409, "not empty", "secrets/default/s")
		last = g
	}
}

func TestARestoreThatIsRefusedChangesNothing(t *testing.T) {
	source, _ := start(t)
	source.Post("/apply", treasures).Want(200)
	taken := source.Post("/backup", "").Want(200).Body
	lines := strings.SplitAfter(taken, "\n")
	last := lines[len(lines)-2]
	cut := strings.TrimSuffix(taken, last)

	g := testbed.Start(t)
	before := g.Get("/store/keys").Body
	for body, why := range map[string]string{
		"":           "header",
		cut:          "EOF",
		taken + last: "does not end",
		cut + `{"key":"/registry/secrets/default/t","body":"AQo="}`:           "secrets/default/t",
		cut + `{"key":"elsewhere"}`:                                           "no object's key",
		cut + lines[1]:                                                        "twice",
		strings.Replace(taken, `"format":1`, `"format":2`, 1):                 "newer",
		strings.Replace(taken, `"10.96.0.0/16"`, `"10.97.0.0/16"`, 1):         "WHERRY_SERVICE_RANGE=10.97.0.0/16",
		strings.Replace(taken, `"authorityKey":"`, `"authorityKey":"AAAA`, 1): "authority",
	} {
		g.Post("/restore", body).Want(400, why)
	}
	if after := g.Get("/store/keys").Body; after != before {
		t.Errorf("the store has changed from %s to %s", before, after)
	}
}

func TestABackupIsOfOneMomentAndForAdministrators(t *testing.T) {
	g, _ := start(t)
	pair := func(value int) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: 'at-%d-'}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: z}, stringData: {v: 'at-%[1]d-'}}", value)
	}
	g.Post("/apply", pair(0)).Want(200)
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for i := range 50 {
			g.Post("/apply", pair(i))
		}
	})
	for range 20 {
		values := map[string]int{}
		_, err := backup.ReadObjects(strings.NewReader(g.Post("/backup", "").Want(200).Body), func(record backup.Record) error {
			if _, value, ok := strings.Cut(string(record.Body), "at-"); ok && strings.Contains(record.Key, "/default/") {
				value, _, _ = strings.Cut(value, "-")
				values[value]++
			}
			return nil
		})
		if err != nil || len(values) != 1 {
			t.Fatalf("a backup has the values %v (%v)", values, err)
		}
	}

	g.Post("/apply", `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: paths}, rules: [{verbs: ["*"], nonResourceURLs: ["*"]}, {verbs: [get, list], apiGroups: ["*"], resources: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: paths}, roleRef: {kind: ClusterRole, name: paths}, subjects: [{kind: User, name: reader}]}`).Want(200)
	for _, path := range []string{"/backup", "/backup/volume", "/restore", "/restore/volume"} {
		g.As(g.Issue(pki.Subject{Name: "reader"})).Post(path, "").Want(403, "cluster-admin")
	}
}
