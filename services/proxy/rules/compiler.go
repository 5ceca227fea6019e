package rules

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/dockervolume"
)

// Change leads from one ruleset to the next. Of the frontends, both sides have only those that differ.
type Change struct {
	// Before is nil if After is whole, and replaces whatever is there.
	Before *Ruleset
	After  Ruleset
	// Owners says whose each of the frontends is, or was.
	Owners map[Frontend]cache.Ref
}

// Policies reports whether what NetworkPolicies allow may have changed.
func (c Change) Policies() bool {
	return c.Before == nil || !reflect.DeepEqual(c.Before.Ingress, c.After.Ingress) || !reflect.DeepEqual(c.Before.Egress, c.After.Egress)
}

// Compiler follows a state, and compiles only what its changes concern: an endpoint costs its own
// Service, however many others there are.
type Compiler struct {
	Node Node

	// site is nil while everything is to be compiled.
	site *site
	// common is the last ruleset, without its frontends.
	common Ruleset
	// claims has all that ask for each frontend, and claimed what each owner asks for.
	claims  map[Frontend][]claim
	claimed map[cache.Ref][]Frontend

	// These say what has changed since the last ruleset.
	owners         map[cache.Ref]bool
	pods, policies bool
}

// allPods owns the claims of hostPorts.
var allPods = cache.Pods.Ref("", "")

// Compile returns a node's whole rules for a state of the proxies' view.
func Compile(state *cache.State, node Node) Ruleset {
	change, _ := (&Compiler{Node: node}).Next(state)
	return change.After
}

// Notice must hear of every change to the state.
func (c *Compiler) Notice(changes []cache.Change) {
	for _, change := range changes {
		if c.site == nil {
			return
		}
		switch change.Resource {
		case cache.Services.Resource:
			c.owners[change.Ref] = true
		case cache.EndpointSlices.Resource:
			for _, slice := range []cache.Object{change.Before, change.After} {
				if slice != nil {
					c.owners[cache.Services.Ref(change.Namespace, slice.GetLabels()[discoveryv1.LabelServiceName])] = true
				}
			}
		case cache.Pods.Resource:
			c.pods, c.policies = true, true
		case cache.NetworkPolicies.Resource, cache.Namespaces.Resource:
			c.policies = true
		case cache.Nodes.Resource:
			if before, after, _ := cache.Nodes.Sides(change); before == nil || after == nil || moved(before, after) {
				c.Forget()
			}
		}
	}
}

func moved(before, after *corev1.Node) bool {
	return before.Spec.PodCIDR != after.Spec.PodCIDR || !slices.Equal(before.Status.Addresses, after.Status.Addresses) ||
		before.Labels[corev1.LabelTopologyZone] != after.Labels[corev1.LabelTopologyZone] || before.Labels[dockervolume.EngineLabel] != after.Labels[dockervolume.EngineLabel]
}

// Forget makes the next change a whole ruleset.
func (c *Compiler) Forget() { c.site = nil }

// Next returns what has changed since it was last called, if anything has.
func (c *Compiler) Next(state *cache.State) (_ Change, changed bool) {
	whole := c.site == nil
	if whole {
		c.startOver(state)
	}
	before := c.common
	if c.pods {
		c.common.OpenNodes, c.owners[allPods] = c.site.openNodes(state), true
	}
	if c.policies {
		c.common.Ingress, c.common.Egress = guardsOf(state, c.Node.Name)
	}
	after := c.common
	changed = whole || !reflect.DeepEqual(before, after)

	// held has the winning claim, as it was, of each frontend that is touched.
	held := map[Frontend]claim{}
	for owner := range c.owners {
		c.replace(owner, c.site.claimsOf(state, owner), held)
	}
	owners := map[Frontend]cache.Ref{}
	before.makeRoom()
	after.makeRoom()
	for frontend, was := range held {
		if now := c.winner(frontend); !was.target.equal(now.target) {
			before.put(frontend, was.target)
			after.put(frontend, now.target)
			owners[frontend], changed = cmp.Or(now.owner, was.owner), true
		}
	}
	// A map that has once been large stays slow to walk.
	c.owners, c.pods, c.policies = map[cache.Ref]bool{}, false, false
	if whole {
		return Change{nil, after, owners}, true
	}
	return Change{&before, after, owners}, changed
}

func (c *Compiler) startOver(state *cache.State) {
	c.site = newSite(state, c.Node)
	c.common = Ruleset{Peers: maps.Clone(c.site.peers), Distant: c.site.distant, Side: c.site.side}
	c.claims, c.claimed, c.owners = map[Frontend][]claim{}, map[cache.Ref][]Frontend{}, map[cache.Ref]bool{}
	for _, service := range cache.Services.All(state) {
		c.owners[cache.RefOf(service)] = true
	}
	c.pods, c.policies = true, true
}

// replace takes an owner's claims in place of its earlier ones.
func (c *Compiler) replace(owner cache.Ref, claims []claim, held map[Frontend]claim) {
	touch := func(frontend Frontend) {
		if _, noted := held[frontend]; !noted {
			held[frontend] = c.winner(frontend)
		}
	}
	for _, frontend := range c.claimed[owner] {
		touch(frontend)
		if c.claims[frontend] = slices.DeleteFunc(c.claims[frontend], func(old claim) bool { return old.owner == owner }); len(c.claims[frontend]) == 0 {
			delete(c.claims, frontend)
		}
	}
	delete(c.claimed, owner)
	for _, next := range claims {
		touch(next.frontend)
		next.owner = owner
		c.claims[next.frontend], c.claimed[owner] = append(c.claims[next.frontend], next), append(c.claimed[owner], next.frontend)
	}
}

// winner has its frontend even with no endpoint. It is the zero claim if there is none.
func (c *Compiler) winner(frontend Frontend) claim {
	if len(c.claims[frontend]) == 0 {
		return claim{}
	}
	return slices.MinFunc(c.claims[frontend], func(a, b claim) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), a.since.Compare(b.since), a.owner.Compare(b.owner))
	})
}
