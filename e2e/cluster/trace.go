package cluster

import (
	"net/http"
	"slices"
	"strings"
)

// Step is one step of a trace.
type Step struct {
	Revision, Cause                    int64
	ID, Parent                         string
	Actor, Verb, Object, Summary, Node string
	Critical, Inferred                 bool
}

// Trace is the steps of one.
type Trace []Step

// Trace returns the trace of an object such as "deploy/web", which must be one connected tree.
func (u *User) Trace(object string, headers ...string) Trace {
	u.t.Helper()
	path, query, _ := strings.Cut(object, "?")
	var answer struct{ Steps Trace }
	u.Decode(u.Request(http.MethodGet, "/trace/"+path+"?namespace="+u.Namespace+"&"+query, "", append(headers, "Accept: application/json")...), http.StatusOK, &answer)
	revisions, ids := map[int64]bool{}, map[string]bool{}
	for i, step := range answer.Steps {
		if (step.Cause == 0) != (i == 0) || i > 0 && (!revisions[step.Cause] || !ids[step.Parent]) {
			u.t.Fatalf("step %d, %+v, does not follow from those before it: %+v", i, step, answer.Steps)
		}
		revisions[step.Revision], ids[step.ID] = true, true
	}
	return answer.Steps
}

// Objects returns the distinct objects whose names start with prefix and that have a step with a verb,
// or with any verb if that is empty.
func (t Trace) Objects(verb, prefix string) (objects []string) {
	for _, step := range t {
		if (verb == "" || step.Verb == verb) && strings.HasPrefix(step.Object, prefix) {
			objects = append(objects, step.Object)
		}
	}
	slices.Sort(objects)
	return slices.Compact(objects)
}

// WayTo returns the steps from the root to one, each as "VERB KIND".
func (t Trace) WayTo(step Step) []string {
	kind, _, _ := strings.Cut(step.Object, "/")
	if i := slices.IndexFunc(t, func(s Step) bool { return s.ID == step.Parent }); i >= 0 {
		return append(t.WayTo(t[i]), step.Verb+" "+kind)
	}
	return []string{step.Verb + " " + kind}
}

// ExpectServed fails the test unless a trace leads from a Deployment, by way of a pod, to each node's rules.
func (u *User) ExpectServed(t Trace) {
	u.t.Helper()
	for _, node := range Nodes {
		var way []string
		for _, step := range t {
			if step.Verb == "live" && step.Node == node {
				way = t.WayTo(step)
			}
		}
		rest := way
		for _, want := range []string{"stored deployment", "created replicaset", "created pod", "bound pod", "started pod", "ready pod", "endpoint endpointslice", "live endpointslice"} {
			i := slices.Index(rest, want)
			if i < 0 {
				u.t.Fatalf("the way to the rules of %s lacks %q: %q", node, want, way)
			}
			rest = rest[i:]
		}
	}
}
