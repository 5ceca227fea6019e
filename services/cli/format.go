package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// format is the -o flag of a command that has more formats than JSON.
type format struct {
	known  []string
	chosen string
}

func formatFlag(command *cobra.Command, known ...string) *format {
	f := &format{known: known}
	command.Flags().VarP(f, "output", "o", "one of "+strings.Join(known, ", "))
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(known, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return f
}

func (f *format) Type() string   { return "format" }
func (f *format) String() string { return f.chosen }

func (f *format) Set(chosen string) error {
	if !slices.Contains(f.known, chosen) {
		return fmt.Errorf("the formats are %s", strings.Join(f.known, ", "))
	}
	f.chosen = chosen
	return nil
}
