package kinds

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

func TestWarnings(t *testing.T) {
	all := samples(t)
	// want has the beginning of each warning.
	for _, c := range []struct {
		sample, edits string
		want          []string
	}{
		{"Deployment/a", "", nil},
		{"Service/a", "", nil},
		{"PodTemplate/a", "template/spec/hostUsers=false", nil},
		{"Job/a", "spec/template/spec/hostUsers=false", []string{"spec.template.spec.hostUsers: Wherry"}},
		{"HorizontalPodAutoscaler/old", "", nil},
		{"FlowSchema/a", "", []string{"Wherry stores this FlowSchema"}},
		{"StatefulSet/a", "metadata/name=" + strings.Repeat("a", 52), nil},
		{"StatefulSet/a", "metadata/name=" + strings.Repeat("a", 60), []string{"metadata.name: the pods' label controller-revision-hash will pass 63"}},
		{"Service/a", "spec/sessionAffinity=ClientIP", nil},
		{"Service/a", "spec/ports/0/protocol=SCTP", []string{"spec.ports[].protocol: Wherry"}},
		{"Deployment/a", "spec/template/spec/volumes=[{name: a, nfs: {server: a, path: /a}}]", []string{"spec.template.spec.volumes[]: Wherry"}},
		{"Deployment/a", "spec/template/spec/containers/0/resources={limits: {memory: 100m}}", []string{"spec.template.spec.containers[0].resources.limits[memory]: 100m"}},
		{"ReplicaSet/a", "spec/template/spec/containers/0/resources={limits: {memory: 1Gi, hugepages-2Mi: 2Mi}}", []string{"spec.template.spec.containers[].resources.limits: Wherry"}},
		{"Pod/a", "spec/nodeSelector={beta.kubernetes.io/os: linux}", []string{"spec.nodeSelector[beta.kubernetes.io/os]: is deprecated"}},
	} {
		kind, _ := decode(t, all[c.sample])
		object, faults := change{sample: c.sample, write: create, edits: c.edits}.apply(t, all)
		if got := kind.Warnings(object, nil); faults != "" || !slices.EqualFunc(got, c.want, strings.HasPrefix) {
			t.Errorf("%s with %s: got %q with faults %q, want %q", c.sample, c.edits, got, faults, c.want)
		}
	}
}

func TestDocsListTheGaps(t *testing.T) {
	page, err := os.ReadFile("../../../docs/compatibility.md")
	must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Stored without effect\n")
	section, _, _ = strings.Cut(section, "\n## ")
	documented := sets.New[string]()
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*) \\| (.*) \\|$").FindAllStringSubmatch(section, -1) {
		for subject := range strings.SplitSeq(strings.ReplaceAll(row[1], "`", ""), ", ") {
			documented.Insert(subject + ": " + row[2])
		}
	}
	for _, g := range gaps {
		if !slices.ContainsFunc(All, func(k *Kind) bool { return k.Kind == g.kind }) {
			t.Errorf("a gap names the unknown kind %s", g.kind)
		}
		row := strings.TrimSpace(g.kind+" "+g.field) + ": " + g.effect
		if !documented.Has(row) {
			t.Errorf("docs/compatibility.md lacks the row %q", row)
		}
		documented.Delete(row)
	}
	for row := range documented {
		t.Errorf("docs/compatibility.md has the row %q, and the code does not", row)
	}
}
