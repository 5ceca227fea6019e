package ownership

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/cache"
)

const suffixLength = 5

// Namer makes names like those of generateName, but in the plan, so that an Event in the same
// transaction can mention them.
type Namer struct {
	state    *cache.State
	owner    cache.Object
	resource string
	attempts int
	given    map[string]bool
}

// NewNamer returns a Namer for the dependents of owner that are of one resource.
func NewNamer(s *cache.State, owner cache.Object, resource string) *Namer {
	return &Namer{state: s, owner: owner, resource: resource, given: map[string]bool{}}
}

// Next returns the generateName and an unused name for one more dependent.
func (n *Namer) Next() (generateName, name string) { return n.NextWith("") }

// NextWith is Next for a name in which infix follows the owner's, however long that is.
func (n *Namer) NextWith(infix string) (generateName, name string) {
	// A pod's name is its host name, so it must fit a DNS label.
	stem := n.owner.GetName()
	stem = strings.TrimRight(stem[:min(len(stem), validation.DNS1123LabelMaxLength-suffixLength-len(infix)-1)], ".")
	generateName = stem + infix + "-"
	for {
		n.attempts++
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", n.owner.GetUID(), n.state.Revision, n.attempts))
		suffix := sum[:suffixLength]
		for i := range suffix {
			suffix[i] &= 0x7f // SafeEncodeString reads runes.
		}
		name = generateName + rand.SafeEncodeString(string(suffix))
		if !n.given[name] && n.state.Get(cache.Ref{Resource: n.resource, Namespace: n.owner.GetNamespace(), Name: name}) == nil {
			n.given[name] = true
			return generateName, name
		}
	}
}
