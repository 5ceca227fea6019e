package main

import (
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"
)

func getCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use:               "get KIND[/NAME] --at WHEN",
		Short:             "Show objects as they were at some time or revision",
		Example:           "  wherry get pods --at 10m\n  wherry get deploy/hello --at 42 -o yaml",
		ValidArgsFunction: api.completeSubject,
	}
	flags := command.Flags()
	at := flags.String("at", "", "`when`: an age such as 10m, an RFC 3339 time or a revision (default now)")
	selector := flags.StringP("selector", "l", "", "show only the objects that had these `labels`")
	everywhere := flags.BoolP("all-namespaces", "A", false, "show the objects of every namespace")
	format := formatFlag(command, "json", "yaml", "wide")
	command.RunE = func(command *cobra.Command, args []string) error {
		s, err := parseSubject(args)
		if err != nil {
			return err
		} else if s.kind == "" {
			return errors.New("name a kind or an object, such as pods or deploy/web")
		}
		query, err := api.inNamespace()
		if err != nil {
			return err
		}
		query.Set("at", *at)
		query.Set("labelSelector", *selector)
		query.Set("allNamespaces", strconv.FormatBool(*everywhere))
		query.Set("wide", strconv.FormatBool(format.chosen == "wide"))
		if format.chosen == "json" {
			answer, err := api.call(command.Context(), http.MethodGet, s.under("/past"), query, nil)
			if err != nil {
				return err
			}
			return printJSON(command.OutOrStdout(), answer)
		}
		accept := "text/plain"
		if format.chosen == "yaml" {
			accept = "application/yaml"
		}
		text, err := api.read(command.Context(), s.under("/past"), query, accept)
		if err != nil {
			return err
		}
		defer text.Close()
		_, err = io.Copy(command.OutOrStdout(), text)
		return err
	}
	return command
}
