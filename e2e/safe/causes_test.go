package safe

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

type change struct {
	Revision, Cause, Origin         int64
	Verb, Resource, Namespace, Name string
	Object                          json.RawMessage
}

func TestCausesLeadFromADeploymentToItsReadyPod(t *testing.T) {
	u := newUser(t)
	var result applied
	u.Decode(u.Request(http.MethodPost, "/apply?namespace="+u.Namespace, cluster.Deployment("web", 1), wantJSON), http.StatusOK, &result)
	u.AwaitReplicas("web", 1)
	log := changesAfter(u, result.Revision-1)

	ready := slices.IndexFunc(log, func(c change) bool {
		var pod corev1.Pod
		return c.Resource == "pods" && json.Unmarshal(c.Object, &pod) == nil && cluster.IsReady(&pod)
	})
	if ready < 0 {
		t.Fatal("the log has no change that made the pod ready")
	}
	var story []string
	at := log[ready]
	for {
		story = slices.Insert(story, 0, at.Verb+" "+at.Resource)
		if at.Origin != log[0].Origin {
			t.Errorf("%v has origin %d, but the Deployment has %d", story, at.Origin, log[0].Origin)
		}
		cause := slices.IndexFunc(log, func(c change) bool { return c.Revision == at.Cause && c.Revision < at.Revision })
		if cause < 0 {
			break
		}
		at = log[cause]
	}
	if at.Revision != result.Revision || at.Cause != 0 || story[0] != "create deployments.apps" ||
		!slices.Contains(story, "create replicasets.apps") || !slices.Contains(story, "create pods") {
		t.Errorf("want causes from revision %d through a ReplicaSet and a pod, got %q from revision %d, whose cause is %d",
			result.Revision, story, at.Revision, at.Cause)
	}
}

// changesAfter returns the changes in the user's namespace, up to the moment of the call.
func changesAfter(u *cluster.User, revision int64) (log []change) {
	var now struct {
		Metadata struct {
			ResourceVersion int64 `json:",string"`
		}
	}
	u.Decode(u.Request(http.MethodGet, "/api/v1/namespaces/"+u.Namespace+"/pods", ""), http.StatusOK, &now)
	for revision < now.Metadata.ResourceVersion {
		var page struct {
			Revision int64
			Changes  []change
		}
		u.Decode(u.Request(http.MethodGet, fmt.Sprintf("/changes?after=%d", revision), ""), http.StatusOK, &page)
		u.Check(cluster.Unless(page.Revision > revision, "the log ends at %d, before %d", revision, now.Metadata.ResourceVersion))
		revision = page.Revision
		log = append(log, slices.DeleteFunc(page.Changes, func(c change) bool { return c.Namespace != u.Namespace })...)
	}
	return log
}
