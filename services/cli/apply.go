package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"wherry.dev/wherry/services/internal/applied"
	"wherry.dev/wherry/services/internal/terminal"
)

// applyOptions are those of apply and delete, which differ in their method.
type applyOptions struct {
	method               string
	paths                []string
	wait                 time.Duration
	dryRun, force, prune bool
	rollback             bool
	set, manager         string
	output               *output
}

func applyCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use:     "apply -f FILE|DIR|-",
		Short:   "Apply manifests in one transaction, and follow them until they serve",
		Example: "  wherry apply -f examples/hello.yaml\n  wherry apply -f deploy/ --wait 90s --rollback-on-failure\n  wherry apply -f job.yaml --wait 0",
	}
	options := fileFlags(command, api, http.MethodPost, "the workloads to serve", 5*time.Minute)
	flags := command.Flags()
	flags.BoolVar(&options.force, "force", false, "take fields that another manager owns")
	flags.StringVar(&options.manager, "field-manager", "", "the `name` that owns the applied fields (default wherry)")
	flags.StringVar(&options.set, "set", "", "record the objects as the set of this `name`")
	flags.BoolVar(&options.rollback, "rollback-on-failure", false, "undo the apply if it does not come to serve")
	flags.BoolVar(&options.prune, "prune", false, "delete what an earlier apply of the set had and this one lacks")
	return command
}

func deleteCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{Use: "delete -f FILE|DIR|-", Short: "Delete what manifests name in one transaction"}
	fileFlags(command, api, http.MethodDelete, "the objects to be gone", 0)
	return command
}

func fileFlags(command *cobra.Command, api *gateway, method, awaited string, wait time.Duration) *applyOptions {
	options := &applyOptions{method: method, output: outputFlag(command)}
	flags := command.Flags()
	flags.StringArrayVarP(&options.paths, "filename", "f", nil, "a `path` to a file or a directory of manifests, or - for standard input; may be repeated")
	flags.DurationVar(&options.wait, "wait", wait, "wait this long for "+awaited+", and fail if that is not enough; 0 does not wait")
	flags.BoolVar(&options.dryRun, "dry-run", false, "check everything and store nothing")
	command.MarkFlagsOneRequired("filename")
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error { return options.run(command, api) }
	return options
}

func (o applyOptions) query(namespace string) url.Values {
	query := url.Values{"namespace": {namespace}}
	set := func(given bool, name, value string) {
		if given {
			query.Set(name, value)
		}
	}
	set(o.dryRun, "dryRun", "All")
	set(o.wait != 0 && !o.dryRun || o.rollback, "wait", o.wait.String())
	set(o.follows(), "follow", "true")
	set(o.rollback, "rollbackOnFailure", "true")
	set(o.force, "force", "true")
	set(o.prune, "prune", "true")
	set(o.set != "", "set", o.set)
	set(o.manager != "", "fieldManager", o.manager)
	return query
}

func (o applyOptions) run(command *cobra.Command, api *gateway) error {
	files, err := readManifests(o.paths, command.InOrStdin())
	if err != nil {
		return fmt.Errorf("reading the manifests: %w", err)
	}
	if err := api.connect(); err != nil {
		return err
	}
	namespace, _, err := api.config.Namespace()
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	report, err := o.send(command, api, o.query(namespace), &files.body)
	if err != nil && len(files.starts) > 1 && strings.Contains(err.Error(), "line") {
		return fmt.Errorf("%w\nThe files were sent as one: %s", err, strings.Join(files.starts, ", "))
	}
	if err != nil {
		return err
	}
	failed := o.wait != 0 && !o.dryRun && !report.Ready
	if out, errs := command.OutOrStdout(), command.ErrOrStderr(); o.output.json {
		err = printJSON(out, report)
	} else {
		colours := terminal.PaletteFor(errs)
		fmt.Fprint(errs, report.Remarks(colours), report.Failure(colours))
		if fmt.Fprint(out, report.Addresses()); o.follows() {
			fmt.Fprint(errs, report.Verdict(colours))
		}
	}
	if err == nil && failed {
		return exitError{code: 1}
	}
	return err
}

func (o applyOptions) follows() bool {
	return o.method == http.MethodPost && o.wait != 0 && !o.dryRun && !o.output.json
}

// send prints what was done to each object as soon as that is known.
func (o applyOptions) send(command *cobra.Command, api *gateway, query url.Values, file io.Reader) (report applied.Report, err error) {
	if o.follows() {
		answer, err := api.open(command.Context(), o.method, "/apply", query, "application/json", file)
		if err != nil {
			return report, err
		}
		defer answer.Close()
		return narrate(command, answer)
	}
	answer, err := api.call(command.Context(), o.method, "/apply", query, file)
	if err != nil {
		return report, err
	}
	if err := json.Unmarshal(answer, &report); err != nil {
		return report, fmt.Errorf("reading the result: %w", err)
	}
	if !o.output.json {
		fmt.Fprint(command.OutOrStdout(), report.Actions(o.dryRun))
	}
	return report, nil
}
