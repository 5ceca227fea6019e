package main

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"wherry.dev/wherry/services/internal/history"
	"wherry.dev/wherry/services/internal/terminal"
)

func historyCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use:               "history KIND/NAME",
		Short:             "List who changed an object and when, as diffs, even if it has been deleted",
		Example:           "  wherry history deploy/hello\n  wherry history pod/hello-5d8f7 --status",
		ValidArgsFunction: api.completeSubject,
	}
	limit := command.Flags().Int("limit", 100, "show this many of the latest changes")
	status := command.Flags().Bool("status", false, "show the changes to its status too")
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		s, err := parseNamed(args)
		if err != nil {
			return err
		}
		query, err := api.inNamespace()
		if err != nil {
			return err
		}
		query.Set("limit", strconv.Itoa(*limit))
		query.Set("status", strconv.FormatBool(*status))
		return show(command, api, http.MethodGet, s.under("/history"), query, output.json, history.History.Text)
	}
	return command
}

func undoCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use:   "undo REVISION",
		Short: "Take back all that one apply did, in one transaction",
		Long: "Delete what an apply created, restore what it deleted and revert the fields that it changed, or do none of that\n" +
			"if somebody has changed those fields since. `wherry history` and `wherry trace` show revisions.",
		Example:           "  wherry undo 42 --dry-run",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	dryRun := command.Flags().Bool("dry-run", false, "check everything and store nothing")
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return show(command, api, http.MethodPost, "/undo/"+url.PathEscape(args[0]), url.Values{"dryRun": {strconv.FormatBool(*dryRun)}}, output.json,
			func(undoing history.Undoing, _ terminal.Palette) string { return undoing.Text() })
	}
	return command
}
