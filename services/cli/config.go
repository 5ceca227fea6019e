package main

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

type serviceSettings struct {
	Service, Node, Host, Error string
	Settings                   map[string]string
}

func configCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "config", Short: "Print the settings in effect in every service, without their secrets", Args: cobra.NoArgs,
		Long: "Print the settings that each running service has read, defaults included and secrets left out.\nTo change one, set it in the environment or in .env, and run `make up`.",
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		answer, err := api.call(command.Context(), http.MethodGet, "/config", nil, nil)
		if err != nil {
			return err
		}
		if output.json {
			return printJSON(command.OutOrStdout(), answer)
		}
		var config struct{ Services []serviceSettings }
		if err := json.Unmarshal(answer, &config); err != nil {
			return err
		}
		table := newTable(command.OutOrStdout(), "SERVICE", "SETTING", "VALUE")
		for _, s := range config.Services {
			who := strings.Join(slices.DeleteFunc([]string{s.Service, s.Node, s.Host}, func(part string) bool { return part == "" }), "/")
			if s.Error != "" {
				table.row(who, "<unknown>", s.Error)
			}
			for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
				table.row(who, name, orNone(s.Settings[name]))
			}
		}
		return table.Flush()
	}
	return command
}

func orNone(text string) string {
	if text == "" {
		return "<none>"
	}
	return text
}
