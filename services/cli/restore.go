package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"wherry.dev/wherry/services/internal/backup"
)

func restoreCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "restore FILE", Short: "Bring a backup back, on an empty cluster", Args: cobra.ExactArgs(1),
		Long: "Bring back all that a backup has, on a cluster in which nobody has made anything.\n" +
			"The whole file is checked before anything changes.",
	}
	volumes := command.Flags().Bool("volumes", false, "refuse a backup that lacks the claims' contents")
	dryRun := command.Flags().Bool("dry-run", false, "check the file and the cluster, and change nothing")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx, out := command.Context(), command.OutOrStdout()
		file, err := backup.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		if *volumes && !file.WithVolumes {
			return fmt.Errorf("%s was made without --volumes, so it lacks the claims' contents", args[0])
		}
		report, err := upload[backup.Report](ctx, api, "/restore", url.Values{"dryRun": {"All"}}, file, backup.ObjectsEntry)
		if err != nil {
			return err
		}
		outcome := "can be restored"
		if !*dryRun {
			// Volumes go first, so that no pod starts on half of its data.
			if err := restoreVolumes(command, api, file); err != nil {
				return err
			}
			if report, err = upload[backup.Report](ctx, api, "/restore", nil, file, backup.ObjectsEntry); err != nil {
				return err
			}
			outcome = "are restored"
		}
		fmt.Fprintf(out, "%d objects from %s %s.\n", report.Objects, file.Taken.Format(time.RFC3339), outcome)
		if len(report.MissingNodes) > 0 {
			fmt.Fprintf(command.ErrOrStderr(), "Warning: this cluster lacks %s. Controllers replace the pods that ran there; other pods are lost.\n", printable(strings.Join(report.MissingNodes, ", ")))
		}
		if !file.WithVolumes {
			fmt.Fprintln(command.ErrOrStderr(), "Warning: the backup lacks the claims' contents. A pod whose Docker volume is missing waits for it: see docs/backup.md.")
		}
		return nil
	}
	return command
}

func restoreVolumes(command *cobra.Command, api *gateway, file *backup.File) error {
	if !file.WithVolumes {
		return nil
	}
	for _, volume := range file.Volumes {
		answer, err := upload[struct{ Made bool }](command.Context(), api, "/restore/volume", queryOf(volume), file, volume.Entry())
		if err != nil {
			return fmt.Errorf("restoring %s: %w\nNo object has been restored, so this can be run again", volume.Owner, err)
		}
		if answer.Made {
			fmt.Fprintf(command.OutOrStdout(), "%s restored\n", printable(volume.Owner))
		} else {
			fmt.Fprintf(command.OutOrStdout(), "%s kept as it is, because its Docker volume exists\n", printable(volume.Owner))
		}
	}
	return nil
}

func upload[T any](ctx context.Context, api *gateway, path string, query url.Values, file *backup.File, entry string) (value T, err error) {
	content, err := file.Open(entry)
	if err != nil {
		return value, err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return value, err
	}
	answer, err := api.open(ctx, http.MethodPost, path, query, "application/json", sized{content, info.Size()})
	if err != nil {
		return value, err
	}
	defer answer.Close()
	return value, json.NewDecoder(answer).Decode(&value)
}
