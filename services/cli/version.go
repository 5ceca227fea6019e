package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/version"
)

// release is set by `make dist`. Any other build has the version that Go gives it.
var release string

func versionCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print the versions of this program and of the cluster", Args: cobra.NoArgs}
	clientOnly := command.Flags().Bool("client", false, "do not ask the cluster")
	command.RunE = func(command *cobra.Command, _ []string) error {
		client := "(unknown)"
		if build, ok := debug.ReadBuildInfo(); ok {
			client = build.Main.Version
		}
		fmt.Fprintln(command.OutOrStdout(), "Client Version:", cmp.Or(release, client))
		if *clientOnly {
			return nil
		}
		answer, err := api.call(command.Context(), http.MethodGet, "/version", nil, nil)
		if err != nil {
			return err
		}
		var server version.Info
		if err := json.Unmarshal(answer, &server); err != nil {
			return fmt.Errorf("reading the cluster's version: %w", err)
		}
		fmt.Fprintln(command.OutOrStdout(), "Server Version:", server.GitVersion)
		return nil
	}
	return command
}
