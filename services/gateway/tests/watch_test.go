package tests

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"wherry.dev/wherry/services/gateway/testbed"
)

// expect reads events, each written as "TYPE name".
func expect(t *testing.T, watcher watch.Interface, want ...string) (last watch.Event) {
	t.Helper()
	for _, wanted := range want {
		last = <-watcher.ResultChan()
		got := string(last.Type)
		if object, ok := last.Object.(metav1.Object); ok {
			got = strings.TrimSpace(got + " " + object.GetName())
		}
		if got != wanted {
			t.Fatalf("got the event %q (%v), want %q", got, last.Object, wanted)
		}
	}
	return last
}

func TestInitialEventsEndWithABookmarkEvenIfThereAreNone(t *testing.T) {
	g, ctx := start(t)
	client := g.Clients().CoreV1().ConfigMaps("default")
	initial := func(selector string, want ...string) {
		watcher, err := client.Watch(ctx, metav1.ListOptions{
			LabelSelector: selector, SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
		})
		must(t, err)
		defer watcher.Stop()
		mark, _ := expect(t, watcher, append(want, "BOOKMARK")...).Object.(*corev1.ConfigMap)
		if mark.Annotations[metav1.InitialEventsAnnotationKey] != "true" || revisionOf(t, mark) == 0 {
			t.Errorf("the bookmark is %v", mark)
		}
	}
	initial("")
	g.Post(configMaps, configMapYAML("a", "")).Want(201)
	initial("no=match")
	initial("", "ADDED a")
}

func TestAnObjectEntersAndLeavesASelector(t *testing.T) {
	g, ctx := start(t)
	client := g.Clients().CoreV1().ConfigMaps("default")
	created, err := client.Create(ctx, configMap("a", nil), metav1.CreateOptions{})
	must(t, err)
	for _, patch := range []string{`{"metadata":{"labels":{"in":"yes"}}}`, `{"data":{"k":"1"}}`, `{"metadata":{"labels":null}}`, `{"data":{"k":"2"}}`, `{"metadata":{"labels":{"in":"yes"}}}`} {
		_, err := client.Patch(ctx, "a", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		must(t, err)
	}
	must(t, client.Delete(ctx, "a", metav1.DeleteOptions{}))

	// The first gateway has these events in memory, and one that starts now reads them from the log.
	for _, gateway := range []*testbed.Gateway{g, g.StartGateway()} {
		watcher, err := gateway.Clients().CoreV1().ConfigMaps("default").Watch(ctx, metav1.ListOptions{LabelSelector: "in=yes", ResourceVersion: created.ResourceVersion})
		must(t, err)
		left, _ := expect(t, watcher, "ADDED a", "MODIFIED a", "DELETED a").Object.(*corev1.ConfigMap)
		if left.Labels["in"] != "yes" || revisionOf(t, left) != revisionOf(t, created)+3 {
			t.Errorf("the object that left is %v", left)
		}
		expect(t, watcher, "ADDED a", "DELETED a")
		watcher.Stop()
	}
}

func TestAWatchFromBeforeTheLogGets410(t *testing.T) {
	g, _ := start(t)
	old := testbed.Decode[corev1.ConfigMap](g.Post(configMaps, configMapYAML("a", "")).Want(201)).ResourceVersion
	g.Post(configMaps, configMapYAML("b", "")).Want(201)
	token := testbed.Decode[corev1.ConfigMapList](g.Get(configMaps + "?limit=1").Want(200)).Continue
	g.Post(configMaps, configMapYAML("c", "")).Want(201)
	g.Do("POST", "/store/compact", "").Want(200)

	g.Get(configMaps+"?watch=1&resourceVersion="+old).Want(200, `"type":"ERROR"`, `"code":410`, `"reason":"Expired"`)
	g.Get(configMaps + "?resourceVersionMatch=Exact&resourceVersion=" + old).Want(410)
	g.Get("/changes?after=" + old).Want(410)
	rest := testbed.Decode[metav1.Status](g.Get(configMaps + "?limit=1&continue=" + token).Want(410)).Continue
	g.Get(configMaps+"?continue="+rest).Want(200, `"name":"b"`, `"name":"c"`)
}

func TestAContinueTokenExpiresWithTheLogThoughItsKindIsIdle(t *testing.T) {
	g, _ := start(t)
	token := testbed.Decode[corev1.NamespaceList](g.Get("/api/v1/namespaces?limit=1").Want(200)).Continue
	g.Post(configMaps, configMapYAML("a", "")).Want(201)
	g.Do("POST", "/store/compact", "").Want(200)
	g.Get("/api/v1/namespaces?limit=1&continue=" + token).Want(410)
}

func TestAWatchEndsAtItsTimeoutWithABookmark(t *testing.T) {
	g, _ := start(t)
	g.Get(configMaps+"?watch=true&timeoutSeconds=1&allowWatchBookmarks=true").Want(200, `"type":"BOOKMARK"`)
}

func TestAWatcherThatDoesNotReadHoldsUpNobody(t *testing.T) {
	g, ctx := start(t)
	stalled := g.Open("GET", configMaps+"?watch=true", "")
	defer stalled.Body.Close()
	watcher, err := g.Clients().CoreV1().ConfigMaps("default").Watch(ctx, metav1.ListOptions{})
	must(t, err)
	defer watcher.Stop()
	for i := range 24 {
		object := configMap(fmt.Sprint("c", i), nil)
		object.Data = map[string]string{"k": strings.Repeat("x", 1<<19)}
		_, err := g.Clients().CoreV1().ConfigMaps("default").Create(ctx, object, metav1.CreateOptions{})
		must(t, err)
		expect(t, watcher, "ADDED "+object.Name)
	}
}

func TestPagesHoldOneSnapshot(t *testing.T) {
	g, _ := start(t)
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		g.Post(configMaps, configMapYAML(name, "data: {v: old}")).Want(201)
	}
	page := testbed.Decode[corev1.ConfigMapList](g.Get(configMaps + "?limit=2").Want(200))
	if *page.RemainingItemCount != 3 {
		t.Errorf("%d items remain, want 3", *page.RemainingItemCount)
	}
	g.Do("DELETE", configMaps+"/c", "").Want(200)
	g.Do("PATCH", configMaps+"/d", `{"data":{"v":"new"}}`, mergePatch).Want(200)
	g.Post(configMaps, configMapYAML("cc", "")).Want(201)

	version, other := page.ResourceVersion, g.StartGateway()
	var got []string
	for {
		for _, item := range page.Items {
			got = append(got, item.Name+"="+item.Data["v"])
		}
		if page.Continue == "" || page.ResourceVersion != version {
			break
		}
		page = testbed.Decode[corev1.ConfigMapList](other.Get(configMaps + "?limit=2&continue=" + url.QueryEscape(page.Continue)).Want(200))
	}
	if want := []string{"a=old", "b=old", "c=old", "d=old", "e=old"}; !slices.Equal(got, want) {
		t.Errorf("the pages hold %q, want %q", got, want)
	}
}

func TestResourceVersionRules(t *testing.T) {
	g, _ := start(t)
	then := testbed.Decode[corev1.ConfigMap](g.Post(configMaps, configMapYAML("a", "")).Want(201)).ResourceVersion
	g.Post(configMaps, configMapYAML("b", "")).Want(201)
	for query, items := range map[string]int{
		"": 2, "resourceVersion=0": 2, "resourceVersion=" + then: 2, "limit=5&resourceVersion=" + then: 1,
		"resourceVersionMatch=Exact&resourceVersion=" + then: 1, "limit=5&resourceVersionMatch=NotOlderThan&resourceVersion=" + then: 2,
	} {
		if list := testbed.Decode[corev1.ConfigMapList](g.Get(configMaps + "?" + query).Want(200)); len(list.Items) != items {
			t.Errorf("%s: got %d items, want %d", query, len(list.Items), items)
		}
	}
	future := fmt.Sprint(time.Now().UnixMicro())
	g.Get(configMaps+"?resourceVersion="+future).Want(504, "ResourceVersionTooLarge")
	g.Get(configMaps+"/a?resourceVersion="+future).Want(504, "ResourceVersionTooLarge")
	g.Get(configMaps + "?resourceVersionMatch=Exact").Want(422)
	g.Get(configMaps + "?resourceVersionMatch=Exact&resourceVersion=0").Want(422)
	g.Get(configMaps + "?resourceVersion=x").Want(400)
	g.Get(configMaps + "?continue=x").Want(400)
	g.Get(configMaps+"?fieldSelector=data.v=1").Want(400, "field label not supported: data.v")
}
