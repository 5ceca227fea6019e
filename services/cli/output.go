package main

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// output is the -o flag.
type output struct{ json bool }

func outputFlag(command *cobra.Command) *output {
	o := &output{}
	command.Flags().VarP(o, "output", "o", "json, for programs")
	return o
}

func (o *output) Type() string { return "format" }

func (o *output) String() string {
	if o.json {
		return "json"
	}
	return ""
}

func (o *output) Set(format string) error {
	if format != "json" {
		return errors.New("the only format is json")
	}
	o.json = true
	return nil
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
