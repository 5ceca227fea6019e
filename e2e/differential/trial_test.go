package differential

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
)

// patience only ends a wait that would otherwise last for ever.
const patience = time.Minute

// trial is one conversation with both servers about one kind.
type trial struct {
	*testing.T
	comparer
	kind string
	// verbatim compares the words of refusals and warnings too.
	verbatim bool
	// diverged is set by any difference, listed or not, unless both servers refused the request.
	diverged bool
	// told has the places of the differences that were reported, so that each is reported once.
	told map[string]bool
}

func newTrial(t *testing.T, kind string) *trial {
	return &trial{T: t, kind: kind, told: map[string]bool{}}
}

// ask sends both servers the same request, and compares the answers.
func (t *trial) ask(step string, r request) both[answer] {
	t.Helper()
	return t.askEach(step, func(side) request { return r })
}

// askEach is ask for a request that quotes something which each server has said.
func (t *trial) askEach(step string, build func(side) request) both[answer] {
	t.Helper()
	answers := t.exchange(build)
	t.judge(step, build(peer), answers)
	return answers
}

func (t *trial) exchange(build func(side) request) (answers both[answer]) {
	t.Helper()
	for _, s := range sides {
		var err error
		answers[s], err = s.send(build(s))
		must(t.T, err)
	}
	return answers
}

func (t *trial) judge(step string, r request, answers both[answer]) {
	t.Helper()
	totals.requests.Add(1)
	if !answers[peer].ok() {
		totals.refused.Add(1)
	}
	if found := t.compare(both[object]{outline(answers[peer], t.verbatim), outline(answers[wherry], t.verbatim)}); len(found) > 0 {
		details := r.String()
		for _, s := range sides {
			if !answers[s].ok() {
				details += fmt.Sprintf("\n%s says: %.500s", s, dig[string](answers[s].body, "message"))
			}
		}
		t.report(step, details, found)
		t.diverged = t.diverged || answers[peer].ok() || answers[wherry].ok()
	}
}

var indexes = regexp.MustCompile(`\[\d+\]`)

func (t *trial) report(step, details string, found []difference) {
	t.Helper()
	var lines, places []string
	for _, d := range found {
		if !isListed(fmt.Sprint(t.kind, " ", step, " ", d.place)) {
			lines = append(lines, fmt.Sprintf("%s: peer %.200s, wherry %.200s", d.place, encode(d.values[peer]), encode(d.values[wherry])))
			places = append(places, indexes.ReplaceAllString(d.place, ""))
		}
	}
	if len(lines) == 0 {
		totals.listed.Add(1)
		return
	}
	totals.unlisted.Add(1)
	key := strings.Join(places, " ")
	if strings.HasPrefix(key, ".code") {
		key, _, _ = strings.Cut(step, "=")
	}
	if !t.told[key] {
		t.told[key] = true
		t.Errorf("%s %s\n%s\n%s", t.kind, step, strings.Join(lines[:min(len(lines), 8)], "\n"), details)
	}
}

// prepare sends a request that has to succeed on both sides for the trial to go on.
func (t *trial) prepare(r request) both[answer] {
	t.Helper()
	answers := t.exchange(func(side) request { return r })
	t.require(r.String(), answers)
	return answers
}

func (t *trial) require(what string, answers both[answer]) {
	t.Helper()
	for _, s := range sides {
		if !answers[s].ok() {
			t.Fatalf("%s: the %s side answered %d: %s", what, s, answers[s].code, answers[s].body["message"])
		}
	}
}

// await repeats a request until both servers' answers are as wanted.
func (t *trial) await(r request, settled func(side, answer) bool) both[answer] {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		answers := t.exchange(func(side) request { return r })
		if settled(peer, answers[peer]) && settled(wherry, answers[wherry]) {
			return answers
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s did not settle: %.1000s and %.1000s", r, encode(answers[peer].body), encode(answers[wherry].body))
		}
	}
}

// namespace makes a new one, with the service accounts that pods need and no controller makes here.
func (t *trial) namespace(labels object) string {
	name := "n-" + strings.ToLower(rand.Text()[:8])
	t.prepare(post("/api/v1/namespaces", object{"metadata": object{"name": name, "labels": labels}}))
	for _, account := range []string{"default", "robot"} {
		t.prepare(post("/api/v1/namespaces/"+name+"/serviceaccounts", object{"metadata": object{"name": account}}))
	}
	return name
}

// purge removes an object, whatever holds it.
func (t *trial) purge(path string) {
	t.Helper()
	for _, s := range sides {
		send := func(r request) answer {
			a, err := s.send(r)
			must(t.T, err)
			return a
		}
		left := send(remove(path+"?gracePeriodSeconds=0&propagationPolicy=Background", nil))
		if left.code == http.StatusNotFound || left.body["kind"] == "Status" || left.body["kind"] == "CustomResourceDefinition" {
			continue
		}
		left = send(patch(path, mergePatch, `{"metadata":{"finalizers":null}}`))
		if left.body["kind"] == "Namespace" {
			send(put(path+"/finalize", edited(left.body, set(nil, "spec"))))
			send(remove(path, nil))
		}
	}
	t.await(get(path), func(_ side, a answer) bool { return a.code == http.StatusNotFound })
}
