package recipe

import (
	"fmt"
	"testing"

	"wherry.dev/wherry/services/node-agent/engine"
)

func TestACapabilityThatIsAlsoDroppedIsNotAdded(t *testing.T) {
	for asked, want := range map[string]string{
		"add: [NET_ADMIN, NET_RAW], drop: [net_raw]": "[NET_ADMIN]", "add: [ALL], drop: [ALL]": "[]", "add: [CHOWN], drop: [ALL]": "[CHOWN]",
	} {
		pod := podWith(t, "containers: [{name: a, securityContext: {capabilities: {"+asked+"}}}]")
		if got, err := securityOf(pod, pod.Spec.Containers[0], engine.Image{}); err != nil || fmt.Sprint(got.AddCapabilities) != want {
			t.Errorf("%s: adds %v, want %s (%v)", asked, got.AddCapabilities, want, err)
		}
	}
}
