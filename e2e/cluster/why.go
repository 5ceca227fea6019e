package cluster

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Problem is one finding of `wherry why` or of an apply.
type Problem struct {
	Layer, Object, Reason, Message, Fix string
	Affected                            []string
}

// Diagnosis is what `wherry why` printed, and its exit code.
type Diagnosis struct {
	Ready              bool
	Problems, Waiting  []Problem
	Unknown, Unchecked []string
	Code               int
}

// CLI runs `wherry` in the user's namespace, with manifests on its standard input.
func (u *User) CLI(input string, args ...string) Result {
	u.t.Helper()
	command := exec.CommandContext(u.t.Context(), "wherry", append([]string{"-n", u.Namespace}, args...)...)
	command.Env, command.Stdin = append(os.Environ(), "KUBECONFIG="+u.Kubeconfig()), strings.NewReader(u.Fill(input))
	return Try(u.t, command)
}

// Why asks for a diagnosis.
func (u *User) Why(args ...string) (d Diagnosis) {
	u.t.Helper()
	result := u.CLI("", append([]string{"why", "-o", "json"}, args...)...)
	if err := json.Unmarshal([]byte(result.Stdout), &d); err != nil {
		u.t.Fatalf("wherry why printed no diagnosis: %s", result.Output())
	}
	d.Code = result.Code
	return d
}

// AwaitHealthy waits until `wherry why` exits with 0.
func (u *User) AwaitHealthy(args ...string) {
	u.t.Helper()
	u.Until("why finds nothing", func() error {
		d := u.Why(args...)
		return Unless(d.Code == 0 && d.Ready && len(d.Problems) == 0, "it says %+v", d)
	})
}

// Breakage is one way to break an application, with what `wherry why` is to make of it.
type Breakage struct {
	// Subject is what to ask about: deploy/web unless it is set.
	Subject       string
	Layer, Reason string
	// Says are phrases of the message.
	Says []string
	// Fill has pairs of a word that the fix leaves to the user, and what to put for it.
	Fill []string
	// Mend follows advice that comes with no command that would do it. Without it, the fix's commands are run.
	Mend func()
	// Then, if it is set, shows by other means that the fix has worked.
	Then func()
	// Passing says that it is no problem for somebody who asks about the whole namespace.
	Passing bool
}

// Cure waits for the first problem to be the breakage and the only one, follows its fix, and waits
// until nothing is wrong.
func (u *User) Cure(b Breakage) Problem {
	u.t.Helper()
	if b.Subject == "" {
		b.Subject = "deploy/web"
	}
	var first Problem
	u.Until("why finds "+b.Reason, func() error {
		d := u.Why(b.Subject)
		if d.Code != 1 || d.Ready || len(d.Problems) != 1 || d.Problems[0].Layer != b.Layer || d.Problems[0].Reason != b.Reason {
			return Unless(false, "it says %+v", d)
		}
		first = d.Problems[0]
		return Has(first.Message, b.Says...)
	})
	u.t.Log(u.CLI("", "why", b.Subject).Stdout)
	if whole := u.Why(); b.Passing == slices.ContainsFunc(whole.Problems, func(p Problem) bool { return p.Layer == b.Layer }) {
		u.t.Errorf("asked about the namespace, why says %+v", whole)
	}
	_, commands, _ := strings.Cut(first.Fix, "\n")
	switch {
	case b.Mend != nil:
		b.Mend()
	case commands == "":
		u.t.Fatalf("the fix has no command: %s", first.Fix)
	default:
		shell := exec.CommandContext(u.t.Context(), "sh", "-ec", strings.NewReplacer(b.Fill...).Replace(commands))
		shell.Dir, shell.Env = "../..", u.Command().Env
		Run(u.t, shell)
	}
	if u.AwaitHealthy(b.Subject); b.Then != nil {
		b.Then()
	}
	return first
}

// Unprobed is a Deployment of one pod with no readiness probe. Its container has the given fields, in YAML's flow style.
func Unprobed(name, fields string) string {
	return strings.NewReplacer("NAME", name, "FIELDS", fields).Replace(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME},
  spec: {selector: {matchLabels: {app: NAME}}, template: {metadata: {labels: {app: NAME}},
  spec: {containers: [{name: app, image: "$IMAGE", imagePullPolicy: IfNotPresent, FIELDS}]}}}}`)
}
