package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

type applyOptions struct {
	paths  []string
	wait   time.Duration
	dryRun bool
	output *output
}

type applyResult struct {
	Ready    bool
	Objects  []struct{ Kind, Namespace, Name, Action string }
	Problems []struct{ Object, Reason, Message string }
}

func applyCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use:     "apply -f FILE|DIR|-",
		Short:   "Apply manifests in one transaction: all of them or none",
		Example: "  wherry apply -f examples/hello.yaml --wait 60s",
		Args:    cobra.NoArgs,
	}
	options := applyOptions{output: outputFlag(command)}
	flags := command.Flags()
	flags.StringArrayVarP(&options.paths, "filename", "f", nil, "a `path` to a file or a directory of manifests, or - for standard input; may be repeated")
	flags.DurationVar(&options.wait, "wait", 0, "wait this long for the workloads to serve, and fail if they do not")
	flags.BoolVar(&options.dryRun, "dry-run", false, "check everything and store nothing")
	command.MarkFlagsOneRequired("filename")
	command.RunE = func(command *cobra.Command, _ []string) error { return options.run(command, api) }
	return command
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
	query := url.Values{"namespace": {namespace}}
	if o.dryRun {
		query.Set("dryRun", "All")
	}
	if o.wait != 0 {
		query.Set("wait", o.wait.String())
	}

	answer, err := api.call(command.Context(), http.MethodPost, "/apply", query, &files.body)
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
		fmt.Fprintf(command.OutOrStdout(), "%s/%s %s%s\n", strings.ToLower(object.Kind), object.Name, object.Action, suffix)
	}
	for _, problem := range result.Problems {
		fmt.Fprintf(command.ErrOrStderr(), "%s: %s: %s\n", problem.Object, problem.Reason, problem.Message)
	}
}
