package safe

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

const wantJSON = "Accept: application/json"

type applied struct {
	Revision int64
	Ready    bool
	Objects  []appliedObject
	Problems []struct{ Object, Reason, Message string }
}

type appliedObject struct{ Kind, Namespace, Name, Action string }

func TestApplySaysWhatItDidToEachObject(t *testing.T) {
	u := newUser(t)
	u.Expect(u.Apply(cluster.ConfigMap("a", "1"), cluster.Deployment("b", 0)), "configmap/a created deployment.apps/b created")
	u.Expect(u.Apply(cluster.ConfigMap("a", "2"), cluster.Deployment("b", 0)), "configmap/a configured deployment.apps/b unchanged")
	u.Expect(u.Kubectl("get", "configmap", "a", "-o", "jsonpath={.data.key} by {.metadata.managedFields[*].manager}"), "2 by wherry")
}

func TestApplyTakesANamespaceWithItsContentsInYAMLAndJSON(t *testing.T) {
	u := newUser(t)
	namespace := u.ReserveNamespace()
	file := cluster.File(
		"apiVersion: v1\nkind: Namespace\nmetadata: {name: "+namespace+"}",
		`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", "namespace": "`+namespace+`"}}`)

	var result applied
	// This Content-Type is the one that curl sends unless it is told otherwise.
	u.Decode(u.Request(http.MethodPost, "/apply", file, wantJSON, "Content-Type: application/x-www-form-urlencoded"), http.StatusOK, &result)
	want := []appliedObject{{"Namespace", "", namespace, "created"}, {"Secret", namespace, "key", "created"}}
	if !slices.Equal(result.Objects, want) || result.Revision == 0 || result.Problems == nil || len(result.Problems) > 0 {
		t.Errorf("want %v, a revision and an empty list of problems, got %+v", want, result)
	}
}

func TestApplyChangesAllOrNothing(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.ConfigMap("kept", "before"))
	file := cluster.File(cluster.ConfigMap("kept", "after"), cluster.ConfigMap("added", "after"), cluster.Deployment("invalid", -1))

	if answer := u.Request(http.MethodPost, "/apply?namespace="+u.Namespace, file); answer.Code != http.StatusUnprocessableEntity {
		t.Fatalf("want 422, got %+v", answer)
	}
	u.Expect(u.Kubectl("get", "configmap", "kept", "-o", "jsonpath={.data.key}"), "before")
	u.Expect(u.Try("get", "configmap", "added").Stderr, "NotFound")
}

func TestADryRunStoresNothing(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.ConfigMap("kept", "before"))
	file := cluster.File(cluster.ConfigMap("kept", "after"), cluster.Deployment("web", 1))

	u.Expect(u.Request(http.MethodPost, "/apply?dryRun=All&namespace="+u.Namespace, file).Body, "configmap/kept configured", "deployment.apps/web created")
	u.Expect(u.Kubectl("get", "configmap", "kept", "-o", "jsonpath={.data.key}"), "before")
	u.Expect(u.Try("get", "deployment", "web").Stderr, "NotFound")
}

func TestOnceApplyHasWaitedTheNewVersionAnswersEveryRequest(t *testing.T) {
	u := newUser(t)
	port := u.FreePort()
	for _, version := range []string{"first-", "second-", "third-"} {
		u.Deploy(cluster.Deployment("web", 2, "-warm-up=1s", "-greeting="+version), cluster.LoadBalancer("web", port))
		for range 20 {
			if page, err := u.Visit(port); err != nil || !strings.HasPrefix(page, version) {
				t.Fatalf("want a page from a %s pod, got %q: %v", version, page, err)
			}
		}
	}
	u.Expect(u.Kubectl("get", "service", "web"), "LoadBalancer", u.HostAddress)

	u.Kubectl("delete", "service", "web")
	u.Until("the host's port is free again", func() error {
		listener, err := net.Listen("tcp", u.OnHost(port))
		if err != nil {
			return err
		}
		return listener.Close()
	})
}

func TestAWaitThatRunsOutNamesWhatIsNotReady(t *testing.T) {
	u := newUser(t)
	fine, slow := cluster.Deployment("fine", 1), cluster.Deployment("slow", 1, "-warm-up=1h")
	u.Deploy(fine)
	path := "/apply?wait=2s&namespace=" + u.Namespace

	var result applied
	u.Decode(u.Request(http.MethodPost, path, cluster.File(fine, slow), wantJSON), http.StatusGatewayTimeout, &result)
	if problems := fmt.Sprint(result.Problems); result.Ready || !strings.Contains(problems, "slow") || strings.Contains(problems, "fine") {
		t.Errorf("want problems with slow alone, got %+v", result)
	}
}

func TestATakenHostPortIsReportedAndOpenedOnceItIsFree(t *testing.T) {
	u := newUser(t)
	port := u.FreePort()
	squatter, err := net.Listen("tcp", u.OnHost(port))
	u.Check(err)
	defer squatter.Close()
	file := cluster.File(cluster.Deployment("web", 1), cluster.LoadBalancer("web", port))

	u.Apply(file)
	u.AwaitEvents("SyncLoadBalancerFailed", fmt.Sprint(port))
	answer := u.Request(http.MethodPost, "/apply?wait=1s&namespace="+u.Namespace, file)
	if answer.Code != http.StatusGatewayTimeout {
		t.Errorf("want 504, got %+v", answer)
	}
	u.Expect(answer.Body, fmt.Sprint(port), "is taken: stop the program that listens there")

	u.Check(squatter.Close())
	u.Deploy(file)
	_, err = u.Visit(port)
	u.Check(err)
}
