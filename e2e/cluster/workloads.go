package cluster

import (
	"fmt"
	"strings"
)

// Workload is a Deployment's manifest as another kind that keeps pods running, with more fields
// for its spec in place of the replicas.
func Workload(kind, name string, spec ...string) string {
	return strings.NewReplacer("kind: Deployment", "kind: "+kind, "replicas: 0", strings.Join(spec, "\n  ")).Replace(Deployment(name, 0))
}

// JobSpec is the spec, on one line, of a Job whose pods are labelled app=NAME and run `specimen ARGS`.
func JobSpec(name, args string, fields ...string) string {
	template := fmt.Sprintf(`template: {metadata: {labels: {app: %s}}, spec: {restartPolicy: Never, `+
		`containers: [{name: app, image: "$IMAGE", imagePullPolicy: IfNotPresent, command: [specimen, %s]}]}}`, name, args)
	return "{" + strings.Join(append(fields, template), ", ") + "}"
}

// Job is a Job with that spec.
func Job(name, args string, fields ...string) string {
	return fmt.Sprintf("apiVersion: batch/v1\nkind: Job\nmetadata: {name: %s}\nspec: %s", name, JobSpec(name, args, fields...))
}

// AwaitOutput waits until what kubectl prints has all the phrases.
func (u *User) AwaitOutput(command string, phrases ...string) {
	u.t.Helper()
	u.Until("kubectl "+command+" shows it", func() error { return Has(u.Try(strings.Fields(command)...).Output(), phrases...) })
}
