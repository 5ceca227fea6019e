package discovery

import (
	_ "embed" // For required.txt.
	"strings"
	"sync"
)

// Which fields are required is written only in comments of Kubernetes' Go types, where reflection
// cannot see it. A test checks this list against those comments, and `go generate` rewrites it.
//
//go:generate go test -run TestRequiredFields -update
//go:embed required.txt
var requiredList string

// requiredFields returns the required fields by the name of their definition.
var requiredFields = sync.OnceValue(func() map[string][]string {
	required := map[string][]string{}
	for line := range strings.Lines(requiredList) {
		words := strings.Fields(line)
		required[words[0]] = words[1:]
	}
	return required
})
