package long

import (
	"slices"
	"strings"

	"wherry.dev/wherry/e2e/cluster"
)

// awaitField waits until a JSONPath gives exactly want for what `kubectl get` finds.
func awaitField(u *cluster.User, object, path, want string) {
	u.Until(object+" has "+path, func() error {
		got := u.Try(slices.Concat([]string{"get"}, strings.Fields(object), []string{"-o", "jsonpath=" + path})...)
		return cluster.Unless(got.Code == 0 && strings.TrimSpace(got.Stdout) == want, "want %q, got %q", want, got.Output())
	})
}

// reasonOf is the JSONPath of a condition's reason.
func reasonOf(condition string) string {
	return `{.status.conditions[?(@.type=="` + condition + `")].reason}`
}

func mergePatch(u *cluster.User, object, patch string) {
	u.Kubectl(slices.Concat([]string{"patch"}, strings.Fields(object), []string{"--type=merge", "-p", patch})...)
}
