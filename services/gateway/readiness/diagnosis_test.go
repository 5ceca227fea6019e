package readiness

import (
	"strings"
	"testing"
)

// A Role's name can be almost any text.
func TestANameStaysOneWordOfItsCommand(t *testing.T) {
	fix := Problem{Object: "role/a; echo $(id)\necho b", Namespace: "shop", Reason: "Terminating"}.Diagnosis().Fix
	if _, command, _ := strings.Cut(fix, "\n"); command != `kubectl describe 'role/a; echo $(id)\necho b' -n shop` {
		t.Errorf("the fix is %q", fix)
	}
}
