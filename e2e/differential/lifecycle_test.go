package differential

import (
	"net/url"
	"slices"
	"strings"
	"testing"
)

// TestLifecycle takes each sample through each verb once, and reads it in each form.
func TestLifecycle(t *testing.T) {
	eachSample(t, (*resource).stored, func(s *subject) {
		own := s.path(s.name)
		s.purge(own)
		s.Cleanup(func() { s.purge(own) })
		s.ask("get absent", get(own))
		s.ask("update absent", put(own+dryRun, s.sample))
		s.ask("apply absent", patch(own+dryRun+"&fieldManager=one", applyPatch, s.sample))
		s.ask("create generated", post(s.collection+dryRun, edited(s.sample, set(object{"generateName": "generated-"}, "metadata"))))
		s.ask("create bare", post(s.collection+dryRun, object{"metadata": object{"name": s.name}}))
		s.ask("create unknown", post(s.collection+dryRun, edited(s.sample, set(1, "surplus"))))

		stored := s.store()
		s.ask("create again", post(s.collection, s.sample))
		s.read()
		if s.has("status") && !s.selfWriting() {
			wanted := s.withStatus(stored)
			stored = bodies(s.askEach("status", func(side side) request { return put(own+"/status", wanted[side]) }))
			s.read()
		}
		s.selectByFields(stored)
		for step, e := range map[string]edit{
			"update unversioned": set(nil, "metadata", "resourceVersion"),
			"update stale":       set("1", "metadata", "resourceVersion"),
			"update other uid":   set("other", "metadata", "uid"),
			"update other name":  set("other", "metadata", "name"),
		} {
			s.askEach(step, func(side side) request { return put(own+dryRun, edited(stored[side], e)) })
		}
		s.askEach("update unchanged", func(side side) request { return put(own, stored[side]) })
		s.ask("apply", patch(own+dryRun+"&fieldManager=one", applyPatch, s.sample))
		s.ask("strategic", patch(own+dryRun, strategicPatch, `{"metadata":{"labels":{"x":"x"}}}`))
		for _, policy := range []string{"Orphan", "Foreground", "Background"} {
			s.ask("delete "+policy, remove(own+dryRun+"&propagationPolicy="+policy, nil))
		}
		s.ask("deletecollection", remove(s.named()+"&dryRun=All", nil))
		s.ask("delete", remove(own, nil))
	})
}

// named is the path of the list that has only the sample.
func (s *subject) named() string {
	return s.collection + "?fieldSelector=" + url.QueryEscape("metadata.name="+s.name)
}

func (s *subject) read() {
	s.ask("get", get(s.path(s.name)))
	s.ask("get metadata", get(s.path(s.name)).as(asMetadata))
	s.ask("table", get(s.path(s.name)).as(asTable))
	s.ask("table list", get(s.named()+"&includeObject=Object").as(asTable))
	s.ask("list", get(s.named()))
	for _, subresource := range []string{"status", "scale", "approval", "resize", "ephemeralcontainers"} {
		s.ask("get "+subresource, get(s.path(s.name, subresource)))
		if s.has(subresource) {
			s.ask("table "+subresource, get(s.path(s.name, subresource)).as(asTable))
		}
	}
}

// selectByFields tries each scalar near the top of the kind as a field selector, since nothing says
// which of them are selectable. Some that are have no field of their name.
func (s *subject) selectByFields(stored both[object]) {
	candidates := []path{{"name"}, {"source"}, {"spec", "host"}, {"status", "successful"}, {"status", "podIPs"}, {"metadata", "namespace"}}
	var collect func(at path, value any)
	collect = func(at path, value any) {
		fields, nested := value.(object)
		for _, name := range sortedKeys(fields) {
			collect(at.and(name), fields[name])
		}
		if _, many := value.(list); !nested && !many && len(at) <= 3 && !strings.Contains(at.String(), malformed) {
			candidates = append(candidates, at)
		}
	}
	for _, e := range s.mutations(stored[peer]) {
		if !within("metadata")(e) && !slices.Contains(e.path, "") && !strings.Contains(e.path.String(), "[") {
			collect(e.path, e.value)
		}
	}
	tried := map[string]bool{}
	for _, candidate := range candidates {
		if label := candidate.String()[1:]; !tried[label] {
			tried[label] = true
			s.askEach("select "+label, func(side side) request {
				value := ""
				if held := dig[any](stored[side], candidate...); held != nil && len(encode(held)) < 40 {
					value = strings.Trim(encode(held), `"`)
				}
				return get(s.named() + url.QueryEscape(","+label+"="+value))
			})
		}
	}
}
