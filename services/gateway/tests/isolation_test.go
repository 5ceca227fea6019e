package tests

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
)

func TestANodesCredentialsReachNoOtherNodesSecret(t *testing.T) {
	g, ctx := start(t)
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %[1]s, containers: [{name: c, image: i, envFrom: [{secretRef: {name: %[1]s}}]}]}}\n---\n"
	g.Post("/apply", fmt.Sprintf(pod, "one")+fmt.Sprintf(pod, "two")+"{apiVersion: v1, kind: Secret, metadata: {name: two}, stringData: {k: swordfish}}").Want(200)
	theirs := podOn("one", "one")
	theirs.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "two"}}}}

	for _, subject := range []pki.Subject{pki.Agent("one"), pki.Proxy("one"), pki.Scheduler} {
		dir := g.Issue(subject)
		node := g.As(dir)
		for _, path := range []string{
			secretsPath + "/two", secretsPath, secretsPath + "?watch=1", secretsPath + "?fieldSelector=metadata.name=two", "/api/v1/secrets",
			pods + "/two", pods + "/two/status", pods + "/two/log", pods + "/two/exec?command=env", "/api/v1/events",
			"/changes", "/audit", "/store/object?key=/registry/secrets/default/two",
		} {
			node.Get(path).Want(403)
		}
		node.Get(secretsPath+"/two", "Impersonate-User: system:node:two").Want(403)
		node.Do("PATCH", secretsPath+"/two?dryRun=All", "{}", mergePatch).Want(403)
		node.Do("DELETE", secretsPath+"/two?dryRun=All", "").Want(403)
		node.Post(accounts+"/default/token", "{}").Want(403)
		node.Post("/apply", fmt.Sprintf(pod, "one")).Want(403)

		connection := g.DialWith(dir)
		borrower := theirs.DeepCopy()
		borrower.Name = "borrower"
		for _, write := range []client.Write{client.Create(borrower), client.Update(theirs), client.UpdateStatus(theirs)} {
			// A status write is let in, and must leave the spec alone.
			_, _ = connection.Do(ctx, write)
		}
		g.Get(pods + "/borrower").Want(404)
		if stored := testbed.Decode[corev1.Pod](g.Get(pods + "/one").Want(200)); stored.Spec.Containers[0].EnvFrom[0].SecretRef.Name != "one" {
			t.Errorf("%s has made its own pod refer to the Secret", subject.Name)
		}
		wantNoOtherView(ctx, t, g, subject)
	}
}

func feedOf(t *testing.T, g *testbed.Gateway, subject pki.Subject) wherryv1.FeedServiceClient {
	own, err := pki.Load(g.Issue(subject))
	must(t, err)
	conn, err := grpc.NewClient(g.RPCAddress, grpc.WithTransportCredentials(credentials.NewTLS(own.ClientTLS())), grpc.WithNoProxy())
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return wherryv1.NewFeedServiceClient(conn)
}

func subscribe(ctx context.Context, feeds wherryv1.FeedServiceClient, view string) (*wherryv1.SubscribeResponse, error) {
	stream, err := feeds.Subscribe(ctx, &wherryv1.SubscribeRequest{View: view})
	if err != nil {
		return nil, err
	}
	return stream.Recv()
}

// wantNoOtherView tries for the view of node two, over gRPC and on NATS.
func wantNoOtherView(ctx context.Context, t *testing.T, g *testbed.Gateway, subject pki.Subject) {
	const view = feed.NodeViewPrefix + "two"
	snapshot, err := subscribe(ctx, feedOf(t, g, pki.Agent("two")), view)
	if err != nil || !strings.Contains(snapshot.String(), "swordfish") {
		t.Fatalf("node two does not get its own Secret (%v)", err)
	}
	theirs, feeds, ownView := snapshot.GetSubscription().GetSubject(), feedOf(t, g, subject), auth.Views(auth.User{Subject: subject})[0]
	_, err = subscribe(ctx, feeds, view)
	_, refillErr := feeds.Refill(ctx, &wherryv1.RefillRequest{View: view, Subject: theirs})
	if status.Code(err) != codes.PermissionDenied || status.Code(refillErr) != codes.PermissionDenied {
		t.Errorf("%s asked for another's view, and got %v and %v", subject.Name, err, refillErr)
	}
	own, err := subscribe(ctx, feeds, ownView)
	must(t, err)
	refilled, _ := feeds.Refill(ctx, &wherryv1.RefillRequest{View: ownView, Subject: theirs, After: snapshot.GetSubscription().GetRevision() - 1})
	if strings.Contains(own.String()+refilled.String(), "swordfish") {
		t.Errorf("the view of %s has the Secret", subject.Name)
	}

	g.NATS.AwaitGateway()
	refusals := make(chan error, 1)
	conn, err := nats.Connect(g.NATS.URL(), nats.Token(own.GetSubscription().GetTicket()), nats.Timeout(patience),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }))
	must(t, err)
	defer conn.Close()
	wantRefusal := func(attempt string, err error) {
		select {
		case refusal := <-refusals:
			if !errors.Is(refusal, nats.ErrPermissionViolation) {
				t.Errorf("%s tried to %s: %v", subject.Name, attempt, refusal)
			}
		case <-ctx.Done():
			t.Fatalf("%s was not refused to %s (%v)", subject.Name, attempt, err)
		}
	}
	for _, to := range []string{theirs, "gateways.news", "$SYS.REQ.USER.AUTH", "anything"} {
		_, err := conn.SubscribeSync(to)
		wantRefusal("subscribe to "+to, err)
		wantRefusal("publish on "+to, conn.Publish(to, nil))
	}
	_, err = conn.SubscribeSync(">")
	wantRefusal("subscribe to everything", err)
	wantRefusal("publish on its own subject", conn.Publish(own.GetSubscription().GetSubject(), nil))
}

func TestASecretsValueIsInNoRecord(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cluster := testbed.NewCluster(t)
	setAuditPolicy(t, cluster, "[{level: RequestResponse}]")
	g := cluster.StartGateway()
	published := g.NATS.Overhear()
	for subject, view := range map[*pki.Subject]string{&pki.Controller: feed.ControllerView, new(pki.Agent("one")): feed.NodeViewPrefix + "one"} {
		_, err := subscribe(ctx, feedOf(t, g, *subject), view)
		must(t, err)
	}

	const value = "swordfish-swordfish"
	encoded := base64.StdEncoding.EncodeToString([]byte(value))
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: key, annotations: {" + lastApplied + ": '{\"stringData\":{\"k\":\"" + value + "\"}}'}}, stringData: {k: " + value + "}}"
	g.Post(pods, "{metadata: {name: p}, spec: {nodeName: one, containers: [{name: c, image: i, envFrom: [{secretRef: {name: key}}]}]}}").Want(201)
	g.Post(secretsPath, secret).Want(201, encoded)
	g.Post("/apply", strings.Replace(secret, "{k:", "{l: x, k:", 1)).Want(200)
	g.Post("/apply", strings.Replace(secret, "stringData", "immutable: "+value+", stringData", 1))
	g.Do("PATCH", secretsPath+"/key", `[{"op":"test","path":"/data/k","value":"`+value+`"}]`, "Content-Type: application/json-patch+json")
	g.Post(configMaps, secret).Want(400)
	g.Get("/store/object?key=/registry/secrets/default/key").Want(200, encoded)
	g.Do("DELETE", secretsPath+"/key", "").Want(200)
	g.Post(accounts, "metadata: {name: app}").Want(201)
	token := tokenOf(g, "app", "")
	g.Post("/apis/authentication.k8s.io/v1/tokenreviews", "spec: {token: "+token+"}").Want(201)
	g.Post(pods, "{metadata: {name: last-of-all}, spec: {nodeName: one, containers: [{name: c, image: i}]}}").Want(201)

	var messages []string
	for !slices.ContainsFunc(messages, func(m string) bool { return strings.Contains(m, "last-of-all") }) {
		// A ping, because the pod may have gone out in an interval that is only marked to be fetched.
		g.Do("PATCH", pods+"/last-of-all", fmt.Sprintf(`{"metadata":{"labels":{"n":"%d"}}}`, len(messages)), mergePatch).Want(200)
		message, err := published.NextMsgWithContext(ctx)
		must(t, err)
		messages = append(messages, string(message.Data))
	}
	audited, err := os.ReadFile(filepath.Join(g.AuditDir, "audit.log"))
	must(t, err)
	for place, record := range map[string]string{
		"the database": testbed.Dump(t, g.Database), "the audit log": string(audited), "/changes": g.Get("/changes").Want(200).Body, "NATS": strings.Join(messages, ""),
	} {
		if !strings.Contains(record, "last-of-all") {
			t.Errorf("%s does not have the last write, so it shows nothing", place)
		}
		for _, form := range []string{value, encoded, token} {
			if strings.Contains(record, form) || strings.Contains(record, hex.EncodeToString([]byte(form))) {
				t.Errorf("%s holds %s", place, form)
			}
		}
	}
}
