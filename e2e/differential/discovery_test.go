package differential

import (
	"testing"
)

const aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

// TestDiscovery compares both forms of discovery. Groups keep their order, which decides what an
// ambiguous name such as `events` means to kubectl.
func TestDiscovery(t *testing.T) {
	trial := newTrial(t, "discovery")
	requests := []request{get("/apis"), get("/api").as(aggregated), get("/apis").as(aggregated)}
	seen := map[string]bool{}
	for _, r := range resources {
		if !seen[r.root] && chosen(r.Kind) {
			seen[r.root] = true
			requests = append(requests, get(r.root))
			if r.Group != "" {
				requests = append(requests, get("/apis/"+r.Group))
			}
		}
	}
	for _, r := range requests {
		answers := trial.exchange(func(side) request { return r })
		for _, s := range sides {
			answers[s].body = dig[object](byName("", answers[s].body))
		}
		trial.judge(r.path, r, answers)
	}
}

// byName turns the lists whose order means nothing into objects.
func byName(field string, value any) any {
	switch v := value.(type) {
	case object:
		result := object{}
		for name, child := range v {
			result[name] = byName(name, child)
		}
		return result
	case list:
		items, named := list{}, object{}
		for _, item := range v {
			items = append(items, byName("", item))
			name := dig[string](item) + dig[string](item, "name") + dig[string](item, "resource") + dig[string](item, "subresource")
			named[name] = byName("", item)
		}
		if field == "resources" || field == "subresources" || field == "verbs" {
			return named
		}
		return items
	}
	return value
}
