package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"wherry.dev/wherry/services/internal/diagnosis"
	"wherry.dev/wherry/services/internal/terminal"
)

const exitProblems, exitCouldNotTell = 1, 2

func whyCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use:   "why [KIND/NAME]",
		Short: "Say why an object, or a whole namespace, is not serving, and how to fix it",
		Long: "Say why an object, or a whole namespace, is not serving: the root cause first, with its evidence and its fix.\n\n" +
			"The exit code is 0 if it is healthy, 1 if it has problems, and 2 if there is no telling.",
		Example:           "  wherry why deploy/web\n  wherry why -n shop",
		ValidArgsFunction: api.completeSubject,
	}
	output := outputFlag(command)
	// A script must not take a mistake in the command for a problem in the cluster.
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return exitError{exitCouldNotTell, err} })
	command.RunE = func(command *cobra.Command, args []string) error {
		report, err := diagnose(command, api, args)
		if out := command.OutOrStdout(); err == nil && output.json {
			err = printJSON(out, report)
		} else if err == nil {
			_, err = fmt.Fprint(out, report.Text(terminal.PaletteFor(out)))
		}
		switch {
		case err == nil && report.Ready:
			return nil
		case err == nil && len(report.Problems) > 0:
			return exitError{code: exitProblems}
		}
		return exitError{exitCouldNotTell, err}
	}
	return command
}

func diagnose(command *cobra.Command, api *gateway, args []string) (report diagnosis.Report, err error) {
	s, err := parseSubject(args)
	if err != nil {
		return report, err
	}
	if s.kind != "" && s.name == "" {
		return report, errors.New("name an object as KIND/NAME, such as deploy/web, or nothing for the whole namespace")
	}
	query, err := api.inNamespace()
	if err != nil {
		return report, err
	}
	return fetch[diagnosis.Report](command.Context(), api, http.MethodGet, s.under("/why"), query)
}
