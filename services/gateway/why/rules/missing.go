package rules

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/spelling"
)

func (c Catalog) lacks(name string) bool {
	_, there := c.Keys[name]
	return c.Whole && !there
}

func (c Catalog) nearest(name string) string {
	return spelling.Nearest(name, slices.Collect(maps.Keys(c.Keys)))
}

// ending ends a sentence which says that a name is unknown.
func ending(nearest string) string {
	if nearest == "" {
		return "."
	}
	return fmt.Sprintf("; the nearest is %q.", nearest)
}

var missingSource = regexp.MustCompile(`(?i)(configmap|secret) "[^"]+" not found|couldn't find key|references non-existent`)

// missingReferences says nothing of a pod that runs: it has what it needed.
func missingReferences(e *Evidence, pod *corev1.Pod) (findings []Finding) {
	all := containersOf(pod)
	held := slices.IndexFunc(all, func(c container) bool { return missingSource.MatchString(c.waiting().Message) })
	if held < 0 {
		return nil
	}
	said, blind := all[held].waiting().Message, false
	for _, ref := range References(&pod.Spec) {
		catalog := e.ConfigMaps
		if ref.Kind == "Secret" {
			catalog = e.Secrets
		}
		keys, seen := catalog.Keys[ref.Name]
		var f Finding
		switch told := strings.Contains(said, fmt.Sprintf("%s %q not found", strings.ToLower(ref.Kind), ref.Name)); {
		// The controller is about to make kube-root-ca.crt.
		case ref.optional, ref.Name == "kube-root-ca.crt":
			continue
		case catalog.lacks(ref.Name), !seen && told:
			f = e.missingObject(pod, ref, catalog.nearest(ref.Name))
		case seen && ref.Key != "" && !slices.Contains(keys, ref.Key):
			f = e.missingKey(pod, ref, keys)
		default:
			blind = blind || !seen
			continue
		}
		if !slices.ContainsFunc(findings, func(other Finding) bool { return other.Cause == f.Cause }) {
			findings = append(findings, f)
		}
	}
	switch {
	case findings != nil:
		return findings
	case blind:
		return []Finding{{Layer: configuration, Reason: "MissingKey", Message: "The pod needs a key that is missing.", Quote: quote(said),
			Fix: e.edit(pod, "Add the key, or name another")}}
	}
	return []Finding{{Layer: configuration, Reason: "Starting", Outlook: Underway, Message: "What the pod lacked is there now, or on its way."}}
}

// renames returns the steps that change each of a template's references for which path has one.
func (e *Evidence) renames(pod *corev1.Pod, like Reference, to string, path func(Reference) string) (steps []step) {
	_, state := e.workloadOf(pod)
	for _, ref := range References(&state.Template.Spec) {
		if ref.Kind == like.Kind && ref.Name == like.Name && path(ref) != "" {
			steps = append(steps, set(path(ref), to))
		}
	}
	return slices.Compact(steps)
}

func (e *Evidence) missingObject(pod *corev1.Pod, ref Reference, nearest string) Finding {
	f := Finding{
		Layer: configuration, Reason: "Missing" + ref.Kind, Outlook: Stuck, Cause: pod.Namespace + "/" + ref.Name,
		Message: fmt.Sprintf("%s needs the %s %q, which does not exist%s", capital(ref.user), ref.Kind, ref.Name, ending(nearest)),
	}
	if nearest != "" {
		workload, _ := e.workloadOf(pod)
		f.Cause += string(workload.GetUID())
		f.Fix = e.edit(pod, fmt.Sprintf("Create it, or use %q", nearest), e.renames(pod, ref, nearest, func(r Reference) string { return r.namePath })...)
		return f
	}
	if !nameable(ref.Name) {
		f.Fix = e.edit(pod, "No object can have that name, so correct it")
		return f
	}
	words := []string{"create", "configmap", ref.Name}
	if ref.Kind == "Secret" {
		words = []string{"create", "secret", "generic", ref.Name}
	}
	for _, other := range References(&pod.Spec) {
		if literal := "--from-literal=" + other.Key + "=VALUE"; other.Kind == ref.Kind && other.Name == ref.Name && other.Key != "" && !slices.Contains(words, literal) {
			words = append(words, literal)
		}
	}
	if !strings.HasSuffix(words[len(words)-1], "=VALUE") {
		words = append(words, "--from-literal=KEY=VALUE")
	}
	f.Fix = advise("Create it, with your own values:", kubectl(pod.Namespace, words...))
	return f
}

func (e *Evidence) missingKey(pod *corev1.Pod, ref Reference, keys []string) Finding {
	workload, _ := e.workloadOf(pod)
	nearest, has := spelling.Nearest(ref.Key, keys), "which is empty."
	if len(keys) > 0 {
		has = "which has only " + listed(keys) + ending(nearest)
	}
	f := Finding{
		Layer: configuration, Reason: "MissingKey", Outlook: Stuck, Cause: fmt.Sprintln(workload.GetUID(), ref.Kind, ref.Name, ref.Key),
		Message: fmt.Sprintf("%s needs the key %q of the %s %q, %s", capital(ref.user), ref.Key, ref.Kind, ref.Name, has),
	}
	if nearest != "" {
		f.Fix = e.edit(pod, fmt.Sprintf("Add the key, or use %q", nearest), e.renames(pod, ref, nearest, func(r Reference) string {
			if r.Key != ref.Key {
				return ""
			}
			return r.keyPath
		})...)
		return f
	}
	field := map[string]string{"ConfigMap": "data", "Secret": "stringData"}[ref.Kind]
	f.Fix = advise("Add it, with your own VALUE:", kubectl(pod.Namespace, "patch", strings.ToLower(ref.Kind)+"/"+ref.Name, "-p", fmt.Sprintf(`{%q:{%q:"VALUE"}}`, field, ref.Key)))
	return f
}
