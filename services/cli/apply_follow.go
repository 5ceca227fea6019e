package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"wherry.dev/wherry/services/internal/applied"
	"wherry.dev/wherry/services/internal/terminal"
)

// narrate prints the answer to /apply?follow as it comes, and returns its result. The progress goes to
// standard error, so that standard output is the same with and without a wait.
func narrate(command *cobra.Command, answer io.Reader) (applied.Report, error) {
	var narrator applied.Narrator
	narrator.Colours = terminal.PaletteFor(command.ErrOrStderr())
	for lines, stored := json.NewDecoder(answer), false; ; {
		var news applied.News
		switch err := lines.Decode(&news); {
		case err != nil && stored:
			return applied.Report{}, fmt.Errorf("the file is stored, but the wait was cut short (%w); apply it again to go on waiting", err)
		case err != nil:
			return applied.Report{}, fmt.Errorf("reading the answer to /apply: %w", err)
		case news.Result != nil:
			return *news.Result, nil
		case news.Applied != nil:
			stored = true
			fmt.Fprint(command.OutOrStdout(), news.Applied.Actions(false))
		default:
			fmt.Fprint(command.ErrOrStderr(), narrator.Progress(news))
		}
	}
}
