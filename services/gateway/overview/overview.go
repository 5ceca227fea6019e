// Package overview sums up a namespace for the console: what runs there, how it is, and what leads to what.
package overview

import (
	"context"
	"slices"
	"strings"
	"time"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// maxPerKind is the most objects of one kind that an overview has.
const maxPerKind = 1000

// shown are the kinds that an overview is made of.
var shown = []*kinds.Kind{
	kinds.Ingress, kinds.Service, kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet, kinds.CronJob,
	kinds.Job, kinds.ReplicaSet, kinds.ReplicationController, kinds.Pod,
}

// Overview is one namespace as one user may see it.
type Overview struct {
	User string `json:"user"`
	// Namespaces are those to choose from.
	Namespaces []string `json:"namespaces"`
	Items      []Item   `json:"items"`
	// Forbidden has the resources that the user may not list, and Truncated those that have more objects.
	Forbidden []string `json:"forbidden,omitempty"`
	Truncated []string `json:"truncated,omitempty"`
}

// Item is an Ingress, a Service, a workload that no other here controls, or a pod.
type Item struct {
	// Object reads like "deployment/web".
	Object  string    `json:"object"`
	Kind    string    `json:"kind"`
	Created time.Time `json:"created"`
	Health  Health    `json:"health"`
	Summary string    `json:"summary"`
	// Revision is that of its last change.
	Revision string `json:"revision"`
	// Targets are an Ingress's Services, and the workloads and lone pods that a Service selects.
	Targets []string `json:"targets,omitempty"`
	Images  []string `json:"images,omitempty"`
	// The rest is a pod's. Owner is its workload, if that is an item.
	Owner      string   `json:"owner,omitempty"`
	Node       string   `json:"node,omitempty"`
	Restarts   int32    `json:"restarts,omitempty"`
	Containers []string `json:"containers,omitempty"`
}

// Resources returns those whose changes can change an overview.
func Resources() []string {
	resources := []string{kinds.Namespace.Resource()}
	for _, kind := range shown {
		resources = append(resources, kind.Resource())
	}
	return resources
}

// Read returns a namespace as the replica has it now.
func Read(ctx context.Context, source *replica.Replica, authorizer *auth.Authorizer, user auth.User, namespace string) (Overview, error) {
	o := Overview{User: user.Name, Namespaces: []string{namespace}}
	var objects []kinds.Object
	for _, kind := range append([]*kinds.Kind{kinds.Namespace}, shown...) {
		selection := replica.Selection{Kind: kind}
		if kind.Namespaced {
			selection.Namespace = namespace
		}
		allowed, _, err := authorizer.Decide(ctx, user, auth.Action{Verb: "list", GroupResource: kind.GroupResource(), Namespace: selection.Namespace})
		if err != nil {
			return o, err
		}
		if !allowed {
			if kind.Namespaced {
				o.Forbidden = append(o.Forbidden, kind.Plural)
			}
			continue
		}
		list, err := source.List(ctx, replica.Query{Selection: selection, Limit: maxPerKind})
		if err != nil {
			return o, err
		}
		if list.Remaining > 0 {
			o.Truncated = append(o.Truncated, kind.Plural)
		}
		for _, stored := range list.Objects {
			object, err := stored.Decode(kind)
			if err != nil {
				return o, err
			}
			if kind.Namespaced {
				objects = append(objects, object)
			} else {
				o.Namespaces = append(o.Namespaces, object.GetName())
			}
		}
	}
	slices.Sort(o.Namespaces)
	o.Namespaces, o.Items = slices.Compact(o.Namespaces), itemsOf(objects)
	return o, nil
}

func kindOf(object kinds.Object) string { return object.GetObjectKind().GroupVersionKind().Kind }

func refOf(object kinds.Object) string {
	return strings.ToLower(kindOf(object)) + "/" + object.GetName()
}

func itemsOf(objects []kinds.Object) []Item {
	family := newFamily(objects)
	items := []Item{}
	for _, object := range objects {
		item := Item{Object: refOf(object), Kind: kindOf(object), Created: object.GetCreationTimestamp().UTC(), Revision: object.GetResourceVersion()}
		if head := family.head(object); head != object {
			if item.Owner = refOf(head); item.Kind != kinds.Pod.Kind {
				continue
			}
		}
		family.describe(&item, object)
		if object.GetDeletionTimestamp() != nil {
			item.Health, item.Summary = Idle, "Terminating"
		}
		items = append(items, item)
	}
	return items
}
