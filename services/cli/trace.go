package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"wherry.dev/wherry/services/internal/terminal"
	"wherry.dev/wherry/services/internal/trace"
)

func traceCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use:   "trace KIND/NAME",
		Short: "Show what an object's latest change caused, step by step",
		Long: "Show what a user's latest change to an object caused, as a tree with the time and the actor of each step.\n" +
			"A * marks the critical path. With --revision and no object, show all that one apply caused.",
		Example:           "  wherry trace deploy/hello\n  wherry trace deploy/hello --follow\n  wherry trace --revision 42 -o otlp",
		ValidArgsFunction: api.completeSubject,
	}
	revision := command.Flags().Int64("revision", 0, "trace the change with this `revision`")
	follow := command.Flags().BoolP("follow", "f", false, "print each step as it happens, until all is ready")
	format := formatFlag(command, "json", "otlp")
	command.RunE = func(command *cobra.Command, args []string) error {
		s, err := parseNamed(args)
		byRevision := command.Flags().Changed("revision")
		if err != nil && (len(args) > 0 || !byRevision) {
			return err
		}
		query, err := api.inNamespace()
		if err != nil {
			return err
		}
		if byRevision {
			query.Set("revision", strconv.FormatInt(*revision, 10))
		}
		if format.chosen == "otlp" {
			query.Set("format", "otlp")
		}
		if *follow {
			return followTrace(command, api, s.under("/trace"), query, format.chosen != "")
		}
		return show(command, api, http.MethodGet, s.under("/trace"), query, format.chosen != "", trace.Trace.Text)
	}
	return command
}

// show prints an answer as the JSON that it is, or as text.
func show[T any](command *cobra.Command, api *gateway, method, path string, query url.Values, asJSON bool, text func(T, terminal.Palette) string) error {
	out := command.OutOrStdout()
	answer, err := api.call(command.Context(), method, path, query, nil)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(out, answer)
	}
	var value T
	if err := json.Unmarshal(answer, &value); err != nil {
		return fmt.Errorf("reading the answer to %s: %w", path, err)
	}
	_, err = io.WriteString(out, text(value, terminal.PaletteFor(out)))
	return err
}

func followTrace(command *cobra.Command, api *gateway, path string, query url.Values, asJSON bool) error {
	query.Set("follow", "true")
	body, err := api.read(command.Context(), path, query, "application/json")
	if err != nil {
		return err
	}
	defer body.Close()
	out := command.OutOrStdout()
	// The steps that have come together are printed together, so that like ones fold.
	lines, ticker := bufio.NewReaderSize(body, 1<<20), &trace.Ticker{Colours: terminal.PaletteFor(out)}
	var steps []trace.Step
	for {
		if lines.Buffered() == 0 {
			fmt.Fprint(out, ticker.Lines(steps))
			steps = nil
		}
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) && len(line) == 0 {
			return nil
		}
		var step trace.Step
		if err == nil {
			err = errors.Join(refusalIn(line), json.Unmarshal(line, &step))
		}
		switch {
		case err != nil:
			fmt.Fprint(out, ticker.Lines(steps))
			return fmt.Errorf("following the trace: %w", err)
		case asJSON:
			fmt.Fprintf(out, "%s", terminal.SafeJSON(line))
		default:
			steps = append(steps, step)
		}
	}
}
