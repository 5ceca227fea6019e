package main

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/cli/doctor"
)

func doctorCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Check this host's engine, ports, disk, volumes and networks", Args: cobra.NoArgs,
		Long: "Check this host's engine, ports, disk, volumes and networks, and say how to mend what is wrong. Run it\n" +
			"beside compose.yaml, whether or not the cluster is up. It changes nothing. The exit code is 1 if it finds a problem.",
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		findings := doctor.Examine(command.Context(), func(ctx context.Context) (string, []corev1.PersistentVolume, error) {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			volumes, err := fetch[corev1.PersistentVolumeList](ctx, api, http.MethodGet, "/api/v1/persistentvolumes", nil)
			if err != nil {
				return "", nil, err
			}
			return api.server.Port(), volumes.Items, nil
		})
		if output.json {
			err = printJSON(command.OutOrStdout(), map[string][]doctor.Finding{"findings": findings})
		} else {
			table := newTable(command.OutOrStdout(), "CHECK", "RESULT", "FINDING")
			for _, finding := range findings {
				if table.row(finding.Check, string(finding.Level), finding.Message); finding.Fix != "" {
					table.row("", "", finding.Fix)
				}
			}
			err = table.Flush()
		}
		if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Problem }) {
			return exitError{code: 1}
		}
		return err
	}
	return command
}
