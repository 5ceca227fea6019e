package tests

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
)

func revisionOf(t *testing.T, object metav1.Object) int64 {
	revision, err := strconv.ParseInt(object.GetResourceVersion(), 10, 64)
	if err != nil {
		t.Error(err)
	}
	return revision
}

// awaitNATS writes until the running server has delivered a message to a subscriber.
func awaitNATS(ctx context.Context, t *testing.T, g *testbed.Gateway, followed *cache.Cache) {
	for g.NATS.Delivered() == 0 {
		account, err := g.Clients().CoreV1().ServiceAccounts("default").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{GenerateName: "ping-"}}, metav1.CreateOptions{})
		must(t, err)
		must(t, followed.Reach(ctx, revisionOf(t, account)))
	}
}

func TestConcurrentWritesThroughTwoGatewaysAreSeenOnceAndInOrder(t *testing.T) {
	const writes, writers = 5000, 25
	first, ctx := start(t)
	second := first.StartGateway()
	gateways := []*kubernetes.Clientset{first.Clients(), second.Clients()}

	var fed []int64
	followed := &cache.Cache{OnChange: func(_ *cache.State, changes []cache.Change) {
		for _, change := range changes {
			if change.Resource == cache.ConfigMaps.Resource && change.Namespace == "default" {
				fed = append(fed, change.Revision)
			}
		}
	}}
	follow(ctx, t, first.Dial(pki.Controller), feed.ControllerView, followed)
	awaitNATS(ctx, t, first, followed)
	watcher, err := gateways[1].CoreV1().ConfigMaps("default").Watch(ctx, metav1.ListOptions{})
	must(t, err)
	defer watcher.Stop()
	var watched []int64
	var watching sync.WaitGroup
	watching.Go(func() {
		for event := range watcher.ResultChan() {
			object, _ := event.Object.(*corev1.ConfigMap)
			if watched = append(watched, revisionOf(t, object)); object.Name == "last" {
				return
			}
		}
	})

	// NATS stops after a third of the writes and is back after two, and the writers pause for neither.
	written := make([]int64, writes+1)
	var done atomic.Int64
	milestones := make(chan struct{}, 2)
	var writing errgroup.Group
	for writer := range writers {
		writing.Go(func() (err error) {
			object := configMap(fmt.Sprint("w", writer), nil)
			for i := writer; i < writes && err == nil; i += writers {
				through := gateways[i/writers%2].CoreV1().ConfigMaps("default")
				if object.Data = map[string]string{"i": strconv.Itoa(i)}; i == writer {
					object, err = through.Create(ctx, object, metav1.CreateOptions{})
				} else {
					object, err = through.Update(ctx, object, metav1.UpdateOptions{})
				}
				if n := done.Add(1); n == writes/3 || n == 2*writes/3 {
					milestones <- struct{}{}
				}
				written[i] = revisionOf(t, object)
			}
			return err
		})
	}
	for _, step := range []func(){first.NATS.Stop, first.NATS.Start} {
		select {
		case <-milestones:
			step()
		case <-ctx.Done():
		}
	}
	must(t, writing.Wait())
	awaitNATS(ctx, t, first, followed)

	last, err := gateways[0].CoreV1().ConfigMaps("default").Create(ctx, configMap("last", nil), metav1.CreateOptions{})
	must(t, err)
	written[writes] = revisionOf(t, last)
	slices.Sort(written)
	must(t, followed.Reach(ctx, revisionOf(t, last)))
	watching.Wait()
	followed.Read(func(*cache.State) {
		if !slices.Equal(fed, written) || !slices.Equal(watched, written) {
			t.Errorf("of %d writes the subscriber saw %d and the watcher %d, or not in their order", len(written), len(fed), len(watched))
		}
	})
}

func TestOfWritersWithOneResourceVersionExactlyOneWins(t *testing.T) {
	first, ctx := start(t)
	gateways := []*kubernetes.Clientset{first.Clients(), first.StartGateway().Clients()}
	for round := range 20 {
		object, err := gateways[round%2].CoreV1().ConfigMaps("default").Create(ctx, configMap(fmt.Sprint("c", round), nil), metav1.CreateOptions{})
		must(t, err)
		var winners atomic.Int32
		var racing sync.WaitGroup
		for writer := range 4 {
			racing.Go(func() {
				own := object.DeepCopy()
				own.Data = map[string]string{"writer": strconv.Itoa(writer)}
				if _, err := gateways[writer%2].CoreV1().ConfigMaps("default").Update(ctx, own, metav1.UpdateOptions{}); err == nil {
					winners.Add(1)
				} else if !apierrors.IsConflict(err) {
					t.Error(err)
				}
			})
		}
		if racing.Wait(); winners.Load() != 1 {
			t.Fatalf("round %d had %d winners", round, winners.Load())
		}
	}
}

func TestAReadSeesAnotherGatewaysWriteWithoutNATS(t *testing.T) {
	first, _ := start(t)
	second := first.StartGateway()
	first.NATS.Stop()
	for i := range 20 {
		path := fmt.Sprint(configMaps, "/c", i)
		second.Get(path).Want(404)
		first.Post(configMaps, configMapYAML(fmt.Sprint("c", i), "")).Want(201)
		second.Do("PATCH", path, `{"data":{"a":"b"}}`, mergePatch).Want(200)
		first.Do("PATCH", path, `{"data":null}`, mergePatch).Want(200)
		if body := second.Get(path).Want(200).Body; strings.Contains(body, `"a":"b"`) {
			t.Fatalf("a read or a write was answered from a stale copy: %s", body)
		}
	}
}

func TestANodeSeesOnlyItsPodsAndWhatTheyReferTo(t *testing.T) {
	g, ctx := start(t)
	var followed cache.Cache
	agent := g.Dial(pki.Agent("one"))
	follow(ctx, t, agent, feed.NodeViewPrefix+"one", &followed)
	after := func(step, file string, want ...string) {
		t.Helper()
		method, file, _ := strings.Cut(file, " ")
		g.Do(method, "/apply", file).Want(200)
		// A refusal, like any answer, has the caller's view published as far as it goes.
		revision, _ := agent.Do(ctx, client.Create(configMap("refused", nil)))
		must(t, followed.Reach(ctx, revision))
		var got []string
		followed.Read(func(s *cache.State) {
			for change := range s.Everything() {
				if secret, ok := change.After.(*corev1.Secret); ok {
					change.Name += "=" + string(secret.Data["k"])
				}
				got = append(got, change.Resource+"/"+change.Name)
			}
		})
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("after %s the view holds %q, want %q", step, got, want)
		}
	}
	pod := func(name, node, secret string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, terminationGracePeriodSeconds: 0, automountServiceAccountToken: false,"+
			" containers: [{name: c, image: i, envFrom: [{secretRef: {name: %s}}]}]}}\n---\n", name, node, secret)
	}
	secret := func(name, value string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {k: %s}}\n---\n", name, value)
	}
	after("unused Secrets", "POST "+secret("old", "a")+secret("theirs", "a"))
	after("pods on two nodes", "POST "+pod("p", "one", "old")+pod("q", "two", "theirs")+pod("r", "one", "late"), "pods/p", "pods/r", "secrets/old=a")
	after("a late Secret and a change", "POST "+secret("late", "a")+secret("old", "b")+pod("s", "one", "old"), "pods/p", "pods/r", "pods/s", "secrets/late=a", "secrets/old=b")
	after("one of two users left", "DELETE "+pod("p", "one", "old")+secret("late", "a"), "pods/r", "pods/s", "secrets/old=b")
	after("the last user left", "DELETE "+pod("s", "one", "old"), "pods/r")
}

func TestAServiceWritesOnlyWhatIsItsOwn(t *testing.T) {
	g, ctx := start(t)
	controller, agent := g.Dial(pki.Controller), g.Dial(pki.Agent("one"))
	own, other := podOn("one", "own"), podOn("two", "other")
	_, err := controller.Do(ctx, client.Create(own), client.Create(other))
	must(t, err)
	own, err = g.Clients().CoreV1().Pods("default").Get(ctx, "own", metav1.GetOptions{})
	must(t, err)
	_, err = agent.Do(ctx, client.UpdateStatus(own))
	must(t, err)
	for _, write := range []client.Write{
		client.UpdateStatus(other), client.Delete(cache.RefOf(other), metav1.DeleteOptions{}), client.Update(own),
		client.Create(podOn("one", "new")), client.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "two"}}),
	} {
		if _, err := agent.Do(ctx, write); !apierrors.IsForbidden(err) {
			t.Errorf("%s by an agent: got %v, want Forbidden", write, err)
		}
	}
	if _, err := g.Dial(pki.Subject{Name: "stranger"}).Do(ctx, client.Create(configMap("c", nil))); err == nil {
		t.Error("a certificate that is no service's was let in")
	}
}

func TestAWriteFromAnEndedTermDoesNotLand(t *testing.T) {
	g, ctx := start(t)
	controller := g.Dial(pki.Controller)
	old, err := controller.BeginTerm(ctx, client.Create(configMap("first", nil)))
	must(t, err)
	current, err := g.StartGateway().Dial(pki.Controller).BeginTerm(ctx, client.Create(configMap("second", nil)))
	must(t, err)
	write := []client.Write{client.Create(configMap("late", nil))}
	if _, err := controller.Commit(ctx, old, write); !errors.Is(err, client.ErrTermEnded) {
		t.Errorf("got %v, want ErrTermEnded", err)
	}
	g.Get(configMaps + "/late").Want(404)
	_, err = controller.Commit(ctx, current, write)
	must(t, err)
	g.Get(configMaps + "/late").Want(200)
}

func TestNATSRefusesAClientWithoutATicket(t *testing.T) {
	g, ctx := start(t)
	var followed cache.Cache
	follow(ctx, t, g.Dial(pki.Controller), feed.ControllerView, &followed)
	awaitNATS(ctx, t, g, &followed)
	for _, token := range []string{"", "00:feed.>"} {
		if conn, err := nats.Connect(g.NATS.URL(), nats.Token(token), nats.Timeout(patience)); !errors.Is(err, nats.ErrAuthorization) {
			conn.Close()
			t.Errorf("token %q: got %v, want a refusal", token, err)
		}
	}
}

func TestALargeTransactionReachesASubscriber(t *testing.T) {
	g, ctx := start(t)
	var followed cache.Cache
	follow(ctx, t, g.Dial(pki.Controller), feed.ControllerView, &followed)
	awaitNATS(ctx, t, g, &followed)
	var file strings.Builder
	for i := range 8 {
		fmt.Fprintf(&file, "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: big%d, annotations: {a: %s}}}\n", i, strings.Repeat("x", 200<<10))
	}
	must(t, followed.Reach(ctx, testbed.Decode[report](g.Post("/apply", file.String(), asJSON).Want(200)).Revision))
	followed.Read(func(s *cache.State) {
		if account, ok := cache.ServiceAccounts.Get(s, "default", "big7"); !ok || len(account.Annotations["a"]) != 200<<10 {
			t.Error("the subscriber lacks the last object")
		}
	})
}
