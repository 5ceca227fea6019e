package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

const registry = "/registry/"

type storedKey struct {
	Key      string `json:"key"`
	Revision int64  `json:"revision"`
	Bytes    int64  `json:"bytes"`
}

type storeStats struct {
	Revision, Floor, Changes, LogBytes, DatabaseBytes int64
	Resources                                         []struct {
		Resource       string
		Objects, Bytes int64
	}
}

func storeCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{Use: "store", Short: "Look at what is stored, by keys that read /registry/RESOURCE/NAMESPACE/NAME"}
	command.AddCommand(storeListCommand(api), storeGetCommand(api), storeStatsCommand(api), storeCompactCommand(api))
	return command
}

// keyOf lets a key leave out its first part.
func keyOf(written string) string {
	if strings.HasPrefix(written, "/") {
		return written
	}
	return registry + written
}

func storeListCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "ls [PREFIX]", Short: "List the keys under a prefix", Args: cobra.MaximumNArgs(1),
		Example: "  wherry store ls /registry/pods/default",
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		keys, query := []storedKey{}, url.Values{"prefix": {keyOf(strings.Join(args, ""))}}
		for more := true; more; {
			page, err := fetch[struct {
				Keys []storedKey
				More bool
			}](command.Context(), api, http.MethodGet, "/store/keys", query)
			if err != nil {
				return err
			}
			if keys, more = append(keys, page.Keys...), page.More; more {
				query.Set("after", keys[len(keys)-1].Key)
			}
		}
		if output.json {
			return printJSON(command.OutOrStdout(), map[string][]storedKey{"keys": keys})
		}
		if len(keys) == 0 {
			fmt.Fprintf(command.ErrOrStderr(), "Nothing is stored under %s; `wherry store stats` lists the resources.\n", query.Get("prefix"))
			return nil
		}
		table := newTable(command.OutOrStdout(), "KEY", "REVISION", "BYTES")
		for _, key := range keys {
			table.row(key.Key, strconv.FormatInt(key.Revision, 10), strconv.FormatInt(key.Bytes, 10))
		}
		return table.Flush()
	}
	return command
}

func storeGetCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "get KEY", Short: "Print what the database holds at a key", Args: cobra.ExactArgs(1),
		Example: "  wherry store get /registry/services/default/kubernetes",
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		stored, err := api.call(command.Context(), http.MethodGet, "/store/object", url.Values{"key": {keyOf(args[0])}}, nil)
		if err != nil {
			return err
		}
		if output.json {
			return printJSON(command.OutOrStdout(), stored)
		}
		text, err := yaml.JSONToYAML(stored)
		if err == nil {
			_, err = command.OutOrStdout().Write(text)
		}
		return err
	}
	return command
}

func storeStatsCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{Use: "stats", Short: "Count the objects, and the log of changes", Args: cobra.NoArgs}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		stats, err := askStats(command, api, output, http.MethodGet, "/store/stats", nil)
		if err != nil || output.json {
			return err
		}
		fmt.Fprintf(command.OutOrStdout(), "Revision:  %d\nLog:       %d changes after revision %d, in %s\nDatabase:  %s\n\n",
			stats.Revision, stats.Changes, stats.Floor, sizeOf(stats.LogBytes), sizeOf(stats.DatabaseBytes))
		table := newTable(command.OutOrStdout(), "RESOURCE", "OBJECTS", "SIZE")
		for _, usage := range stats.Resources {
			table.row(usage.Resource, strconv.FormatInt(usage.Objects, 10), sizeOf(usage.Bytes))
		}
		return table.Flush()
	}
	return command
}

func storeCompactCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "compact [REVISION]", Short: "Drop the log of changes up to a revision, or all of it", Args: cobra.MaximumNArgs(1),
		Long: "Drop the log of changes up to a revision, or all of it. Objects stay.\nThe log trims itself, so this is for history that should not be kept.",
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		stats, err := askStats(command, api, output, http.MethodPost, "/store/compact", url.Values{"through": args})
		if err == nil && !output.json {
			fmt.Fprintf(command.OutOrStdout(), "The log now starts after revision %d, and has %d changes.\n", stats.Floor, stats.Changes)
		}
		return err
	}
	return command
}

// askStats also prints the answer, if that is wanted as JSON.
func askStats(command *cobra.Command, api *gateway, output *output, method, path string, query url.Values) (stats storeStats, err error) {
	answer, err := api.call(command.Context(), method, path, query, nil)
	if err != nil {
		return stats, err
	}
	if output.json {
		return stats, printJSON(command.OutOrStdout(), answer)
	}
	return stats, json.Unmarshal(answer, &stats)
}

func sizeOf(bytes int64) string { return units.BytesSize(float64(bytes)) }
