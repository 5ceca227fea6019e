package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// applyOptions are those of apply and delete, which differ in their method.
type applyOptions struct {
	method               string
	paths                []string
	wait                 time.Duration
	dryRun, force, prune bool
	set, manager         string
	output               *output
}

type applyResult struct {
	Ready    bool
	Objects  []struct{ APIVersion, Kind, Namespace, Name, Action string }
	Problems []struct{ Object, Reason, Message string }
	Warnings []string
	URLs     []string
}

func applyCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use:     "apply -f FILE|DIR|-",
		Short:   "Apply manifests in one transaction: all of them or none",
		Example: "  wherry apply -f examples/hello.yaml --wait 60s",
	}
	options := fileFlags(command, api, http.MethodPost, "the workloads to serve")
	flags := command.Flags()
	flags.BoolVar(&options.force, "force", false, "take fields that another manager owns")
	flags.StringVar(&options.manager, "field-manager", "", "the `name` that owns the applied fields (default wherry)")
	flags.StringVar(&options.set, "set", "", "record the objects as the set of this `name`")
	flags.BoolVar(&options.prune, "prune", false, "delete what an earlier apply of the set had and this one lacks")
	return command
}

func deleteCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{Use: "delete -f FILE|DIR|-", Short: "Delete what manifests name in one transaction"}
	fileFlags(command, api, http.MethodDelete, "the objects to be gone")
	return command
}

func fileFlags(command *cobra.Command, api *gateway, method, awaited string) *applyOptions {
	options := &applyOptions{method: method, output: outputFlag(command)}
	flags := command.Flags()
	flags.StringArrayVarP(&options.paths, "filename", "f", nil, "a `path` to a file or a directory of manifests, or - for standard input; may be repeated")
	flags.DurationVar(&options.wait, "wait", 0, "wait this long for "+awaited+", and fail if that is not enough")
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
	set(o.wait != 0, "wait", o.wait.String())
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
	answer, err := api.call(command.Context(), o.method, "/apply", o.query(namespace), &files.body)
	if err != nil && len(files.starts) > 1 && strings.Contains(err.Error(), "line") {
		return fmt.Errorf("%w\nThe files were sent as one: %s", err, strings.Join(files.starts, ", "))
	}
	if err != nil {
		return err
	}
	var result applyResult
	if err := json.Unmarshal(answer, &result); err != nil {
		return fmt.Errorf("reading the result: %w", err)
	}
	if o.output.json {
		if err := printJSON(command.OutOrStdout(), answer); err != nil {
			return err
		}
	} else {
		o.print(command, result)
	}
	if o.wait != 0 && !o.dryRun && !result.Ready {
		if o.method == http.MethodDelete {
			return fmt.Errorf("deleted, but not gone after %s", o.wait)
		}
		return fmt.Errorf("applied, but not ready after %s", o.wait)
	}
	return nil
}

func (o applyOptions) print(command *cobra.Command, result applyResult) {
	suffix := ""
	if o.dryRun {
		suffix = " (dry run)"
	}
	for _, object := range result.Objects {
		kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
		fmt.Fprintf(command.OutOrStdout(), "%s/%s %s%s\n", strings.ToLower(kind.String()), printable(object.Name), object.Action, suffix)
	}
	for _, warning := range result.Warnings {
		fmt.Fprintln(command.ErrOrStderr(), "Warning:", printable(warning))
	}
	for _, url := range result.URLs {
		fmt.Fprintln(command.OutOrStdout(), "Serving at", printable(url))
	}
	for _, problem := range result.Problems {
		fmt.Fprintf(command.ErrOrStderr(), "%s: %s: %s\n", problem.Object, problem.Reason, printable(problem.Message))
	}
}
