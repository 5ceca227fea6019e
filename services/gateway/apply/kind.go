package apply

import (
	"fmt"
	"slices"
	"strings"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// successors has, for each kind that Kubernetes has removed in every version, what to use instead.
var successors = map[string]string{"PodSecurityPolicy": "label the namespace for Pod Security admission instead"}

// kind returns the document's kind, or says which of the served ones was probably meant.
func (it *item) kind(tx *pipeline.Tx, served []*kinds.Kind) (*kinds.Kind, error) {
	version, name := it.Object.GetAPIVersion(), it.Object.GetKind()
	if kind, err := tx.Kind(it.Object.GroupVersionKind()); err != nil || kind != nil && kind.Transient == nil {
		return kind, err
	} else if kind != nil {
		return nil, badField("kind", fmt.Sprintf("a %s is never stored, so it cannot be applied; POST it to its own path", name))
	}
	if name == "" {
		return nil, badField("kind", "the object has no kind; every document needs an apiVersion and a kind")
	}
	var namesakes []string
	spelling := name
	for _, kind := range served {
		if strings.EqualFold(kind.Kind, name) {
			spelling, namesakes = kind.Kind, append(namesakes, kind.GroupVersion().String())
		}
	}
	slices.Sort(namesakes)
	use := "use apiVersion " + strings.Join(namesakes, " or ")
	unknown := fmt.Sprintf("no matches for kind %q in version %q", name, version)
	switch {
	case slices.Contains(namesakes, version):
		return nil, badField("kind", fmt.Sprintf("%s; letter case matters, so write kind: %s", unknown, spelling))
	case version == "" && len(namesakes) > 0:
		return nil, badField("apiVersion", fmt.Sprintf("the %s has no apiVersion; %s", name, use))
	case len(namesakes) > 0:
		return nil, badField("apiVersion", fmt.Sprintf("%s, which has been removed or never had it; %s with kind %s", unknown, use, spelling))
	case successors[name] != "":
		return nil, badField("kind", fmt.Sprintf("%s, which has been removed; %s", unknown, successors[name]))
	}
	return nil, badField("kind", unknown+"; check the spelling, or apply its CustomResourceDefinition before it or in the same file")
}
