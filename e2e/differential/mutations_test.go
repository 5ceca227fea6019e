package differential

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

const dryRun = "?dryRun=All"

var tokenVolume = regexp.MustCompile(`kube-api-access-\w{5}`)

// TestMutations sends each sample with each of its fields mutated: as a new object, as an update,
// and to each subresource that takes the whole object.
func TestMutations(t *testing.T) {
	eachSample(t, (*resource).stored, func(s *subject) {
		s.purge(s.path(s.name))
		s.Cleanup(func() { s.purge(s.path(s.name)) })
		s.mutateNew()

		stored := s.store()
		for _, subresource := range []string{"approval", "status"} {
			if !s.has(subresource) {
				continue
			}
			wanted := s.withStatus(stored)
			s.mutateStored(subresource, wanted, within("status", "metadata"))
			if subresource == "status" && s.sample["status"] != nil && !s.selfWriting() {
				written := s.askEach("status", func(side side) request { return put(s.path(s.name, "status"), wanted[side]) })
				s.require("writing the sample's status", written)
				stored = bodies(written)
				// Much of a status may not change once it is set.
				s.mutateStored("status", stored, func(e edit) bool {
					return within("status")(e) && dig[any](stored[peer], e.path...) != nil && !long(e)
				})
			}
		}
		s.mutateStored("", stored, func(e edit) bool { return !within("status")(e) && !long(e) })
		if s.has("resize") {
			s.mutateStored("resize", stored, func(e edit) bool {
				return strings.Contains(e.path.String(), ".res") || len(e.path) < 4 && !long(e)
			})
		}
		if s.has("ephemeralcontainers") {
			debugger := set(list{object{"name": "debug", "image": "debug:1"}}, "spec", "ephemeralContainers")
			s.mutateStored("ephemeralcontainers", both[object]{edited(stored[peer], debugger), edited(stored[wherry], debugger)}, func(e edit) bool {
				return slices.Contains(e.path, "ephemeralContainers") || within("metadata")(e)
			})
		}
	})
}

func within(fields ...any) func(edit) bool {
	return func(e edit) bool { return slices.Contains(fields, e.path[0]) }
}

// long tells the edits that try a limit of length, which is the same for an update as for a create.
func long(e edit) bool { return len(dig[string](e.value)) >= 60 }

func bodies(answers both[answer]) both[object] {
	return both[object]{answers[peer].body, answers[wherry].body}
}

// defaulted returns the sample with the peer's defaults, so that those fields are mutated too.
func (s *subject) defaulted() object {
	answers := s.ask("create", post(s.collection+dryRun, s.sample))
	s.require("creating the sample", answers)
	if slices.Contains([]string{"Job", "Pod", "Service"}, s.Kind) {
		// These get generated values, which a sender may not give.
		return edited(s.sample, set(nil, "status"))
	}
	return edited(answers[peer].body, set(s.sample["metadata"], "metadata"), set(nil, "status"))
}

func (s *subject) mutateNew() {
	base := s.defaulted()
	for _, e := range s.mutations(base) {
		if !within("status")(e) {
			s.ask("create "+e.String(), post(s.collection+dryRun, edited(base, e)))
		}
	}
}

// store creates the sample, and returns it once neither server will write to it again.
func (s *subject) store() both[object] {
	answers := s.ask("create", post(s.collection, s.sample))
	s.require("creating the sample", answers)
	if s.selfWriting() {
		answers = s.await(get(s.path(s.name)), func(side side, a answer) bool {
			conditions := dig[list](a.body, "status", "conditions")
			if s.Kind == "CustomResourceDefinition" {
				return dig[string](conditions, 1, "status") == "True"
			}
			return len(conditions) > 0 || side == wherry && s.Kind == "FlowSchema"
		})
		s.counterpart = both[map[string]string]{}
		s.judge("settled", get(s.path(s.name)), answers)
	}
	return bodies(answers)
}

func (s *subject) withStatus(stored both[object]) both[object] {
	for _, side := range sides {
		for name, value := range dig[object](s.sample, "status") {
			stored[side] = edited(stored[side], set(value, "status", name))
		}
	}
	return stored
}

func (s *subject) mutateStored(subresource string, bases both[object], wanted func(edit) bool) {
	for _, side := range sides {
		bases[side] = edited(bases[side], set(nil, "metadata", "managedFields"))
	}
	step := strings.TrimSuffix("update/"+subresource, "/")
	// An edit is made from the peer's object, so it may name the peer's token volume.
	volumes := both[string]{tokenVolume.FindString(encode(bases[peer])), tokenVolume.FindString(encode(bases[wherry]))}
	for _, e := range s.mutations(bases[peer]) {
		if wanted(e) && e.path.String() != ".metadata.name" {
			s.askEach(step+" "+e.String(), func(side side) request {
				return put(s.path(s.name, subresource)+dryRun, strings.ReplaceAll(encode(edited(bases[side], e)), volumes[peer], volumes[side]))
			})
		}
	}
}
