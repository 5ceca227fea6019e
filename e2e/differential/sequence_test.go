package differential

import (
	"crypto/rand"
	"fmt"
	"hash/fnv"
	mathrand "math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

const stepsInEpisode = 30

// episodes says how many sequences a sample of a kind gets: most for those that people write most.
func episodes(kind string) int {
	if slices.Contains([]string{"ConfigMap", "Deployment", "Pod", "Service", "Boat", "Namespace"}, kind) {
		return 8
	}
	return 2
}

// TestSequences makes random writes and reads to a few objects of each kind, and watches them.
func TestSequences(t *testing.T) {
	eachSample(t, func(r *resource) bool { return r.stored() && !r.selfWriting() }, func(s *subject) {
		if dig[string](s.sample, "spec", "clusterIP") == askedAddress {
			return // Only one object at a time can have it.
		}
		base := s.withStatus(both[object]{s.defaulted()})[peer]
		edits := slices.DeleteFunc(s.mutations(base), func(e edit) bool { return !mild(e) })
		for number := range episodes(s.Kind) {
			stream := fnv.New64()
			fmt.Fprint(stream, s.root, s.Kind, s.name, number)
			for _, seed := range []uint64{2*(*seed) - 1, 2 * *seed} {
				e := &episode{subject: s, Rand: mathrand.New(mathrand.NewPCG(seed, stream.Sum64())), edits: edits, mark: rand.Text()}
				e.run()
			}
		}
	})
}

// mild tells the edits that have a fair chance of being valid, and that may be stored: no wildcard
// makes a webhook match, the peer judges a default class by a cache that lags, and it stores an
// ExternalName Service's internalTrafficPolicy and shows it in only some answers.
func mild(e edit) bool {
	text := e.String()
	return !within("metadata")(e) && !long(e) && !slices.ContainsFunc([]string{"B_ad", `*`, `-1`, `""`, "2000", "globalDefault", "internalTrafficPolicy"}, func(part string) bool {
		return strings.Contains(text, part)
	})
}

// episode is one sequence. It ends at its first difference, after which the servers' objects differ.
type episode struct {
	*subject
	*mathrand.Rand
	edits []edit
	// mark is the value of the label that tells the episode's objects from all others.
	mark string
	// versions are resourceVersions of lists, at which both servers held the same objects.
	versions []both[string]
	// seen is what each name was when it was last read, which may be long ago.
	seen    map[string]both[object]
	history []string
	// swept is set once several objects have been deleted by one request, which promises no order.
	swept bool
}

func pick[T any](e *episode, choices ...T) T { return choices[e.IntN(len(choices))] }

func (e *episode) sometimes() bool { return e.IntN(5) == 0 }

func (e *episode) names() []string { return []string{e.name + "1", e.name + "2", e.name + "3"} }

func (e *episode) selecting(more string) string {
	return e.collection + "?labelSelector=" + url.QueryEscape("episode="+e.mark+more)
}

// do is askEach, and keeps the step for the report of a difference.
func (e *episode) do(step string, build func(side) request) both[answer] {
	answers := e.askEach(step, build)
	e.history = append(e.history, fmt.Sprint(answers[peer].code, " ", strings.Replace(build(peer).String(), e.collection, "", 1)))
	return answers
}

func (e *episode) run() {
	last := e.name + "9"
	purge := func(names ...string) {
		for _, name := range names {
			e.purge(e.path(name))
		}
	}
	purge(append(e.names(), last)...)
	defer purge(append(e.names(), last)...)
	e.diverged, e.seen = false, map[string]both[object]{}
	reported := len(e.told)
	defer func() {
		if len(e.told) > reported {
			e.Logf("the steps that led there, with the peer's codes:\n%s", strings.Join(e.history, "\n"))
		}
	}()

	e.listAll()
	var watches []*watch
	for _, r := range []request{get(e.selecting("")), get(e.selecting(",tier=a")).as(pick(e, "", asMetadata))} {
		w := e.watch(func(s side) request {
			return get(r.path + "&watch=true&resourceVersion=" + e.versions[0][s]).as(r.accept)
		})
		defer w.stop()
		watches = append(watches, w)
	}
	for range stepsInEpisode {
		if e.step(); e.diverged {
			return
		}
	}
	e.watchFromNow()

	for _, name := range e.names() {
		e.do("delete", func(side) request { return remove(e.path(name)+"?gracePeriodSeconds=0", nil) })
		e.do("merge", func(side) request { return patch(e.path(name), mergePatch, `{"metadata":{"finalizers":null}}`) })
	}
	final := edited(e.sample, set(object{"name": last, "labels": object{"episode": e.mark, "tier": "a"}}, "metadata"))
	e.require("creating the last object", e.do("create", func(side) request { return post(e.collection, final) }))
	for _, w := range watches {
		if !e.diverged {
			e.compareEvents("watch", w, !e.swept, func(event object) bool { return dig[string](event, "object", "metadata", "name") == last })
		}
	}
}

func (e *episode) step() {
	name := e.names()[min(e.IntN(3), e.IntN(3))]
	steps := []func(string){
		e.create, e.create, e.apply, e.apply, e.apply, e.apply, e.update, e.update, e.merge, e.merge, e.strategic, e.strategic,
		e.jsonPatch, e.jsonPatch, e.delete, e.delete, e.release, e.list, e.list,
	}
	if e.has("status") {
		steps = append(steps, e.status, e.status, e.status)
	}
	if e.has("scale") {
		steps = append(steps, e.scale, e.scale, e.scale)
	}
	if e.Kind == "Pod" {
		steps = append(steps, e.bind, e.bind)
	}
	if _, known := e.seen[name]; !known && !e.sometimes() {
		steps = []func(string){e.create, e.apply}
	}
	pick(e, steps...)(name)
	if !e.diverged {
		delete(e.seen, name)
		if now := e.ask("get", get(e.path(name))); now[peer].ok() && now[wherry].ok() {
			e.seen[name] = bodies(now)
		}
	}
}

func (e *episode) listAll() {
	answers := e.do("list", func(side) request { return get(e.selecting("")) })
	e.require("listing", answers)
	e.versions = append(e.versions, both[string]{versionOf(answers[peer].body), versionOf(answers[wherry].body)})
}

func versionOf(o object) string { return dig[string](o, "metadata", "resourceVersion") }

// list reads all pages of a list by one of the rules for resourceVersion, with a write between pages.
func (e *episode) list(name string) {
	e.listAll()
	query := e.selecting(pick(e, "", "", ",tier=a", ",tier!=a", ",tier in (a,b)", ",!tier")) + pick(e, "", "&limit=1", "&limit=2") +
		pick(e, "", "", "&fieldSelector=metadata.name!%3D"+url.QueryEscape(name))
	if e.Namespaced && e.Kind != "ServiceAccount" && e.sometimes() {
		query = e.collection + "?limit=1" // With no selector, a page says how many are left.
	}
	version, rule := e.versions[len(e.versions)-1], pick(e, "none", "", "NotOlderThan", "Exact")
	if rule == "Exact" {
		version = pick(e, e.versions...)
	}
	pages := e.page("list", query, func(s side) request {
		if rule == "none" {
			return get(query)
		}
		return get(query + "&resourceVersion=" + version[s] + "&resourceVersionMatch=" + rule)
	})
	for !e.diverged && dig[string](pages[peer].body, "metadata", "continue") != "" {
		e.merge(pick(e, e.names()...))
		before := pages
		pages = e.page("list next", query, func(s side) request {
			return get(query + "&continue=" + dig[string](before[s].body, "metadata", "continue"))
		})
	}
}

// page is do for a page of a list. A server may offer a next page before it knows whether anything
// there is selected, and an offer of nothing counts as none.
func (e *episode) page(step, query string, build func(side) request) both[answer] {
	pages := e.exchange(build)
	for _, s := range sides {
		token, other := dig[string](pages[s].body, "metadata", "continue"), dig[any](pages[1-s].body, "metadata", "continue")
		if token == "" || dig[string](other) != "" {
			continue
		}
		rest, err := s.send(get(query + "&continue=" + token))
		must(e.T, err)
		if rest.ok() && len(dig[list](rest.body, "items")) == 0 && dig[string](rest.body, "metadata", "continue") == "" {
			pages[s].body = edited(pages[s].body, set(other, "metadata", "continue"))
		}
	}
	e.judge(step, build(peer), pages)
	return pages
}

// watchFromNow compares the events with which a watch tells of what exists.
func (e *episode) watchFromNow() {
	w := e.watch(func(side) request {
		return get(e.selecting("") + "&watch=true&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan")
	})
	defer w.stop()
	e.compareEvents("watch initial", w, false, func(event object) bool {
		return event["type"] == "BOOKMARK" && dig[object](event, "object", "metadata", "annotations") != nil
	})
}
