package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"wherry.dev/wherry/services/internal/backup"
)

func backupCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "backup FILE", Short: "Copy the running cluster to a file", Args: cobra.ExactArgs(1),
		Long: "Copy the running cluster's objects, as they are at one moment, to a file. It holds every Secret and\n" +
			"the cluster's keys, unencrypted, so keep it as you would the administrator's token.",
		Example: "  wherry backup --volumes monday.wherry",
	}
	volumes := command.Flags().Bool("volumes", false, "include the claims' contents; a pod is paused while its volume is copied")
	command.RunE = func(command *cobra.Command, args []string) error {
		// An interrupted backup must get as far as removing its draft.
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		var header backup.Header
		err := backup.Write(args[0], func(add func(string) (io.Writer, error)) error {
			err := api.download(ctx, "/backup", nil, add, backup.ObjectsEntry, func(to io.Writer, from io.Reader) (err error) {
				header, err = backup.ReadObjects(io.TeeReader(from, to), func(backup.Record) error { return nil })
				return err
			})
			for i := 0; err == nil && *volumes && i < len(header.Volumes); i++ {
				volume := header.Volumes[i]
				if err = api.download(ctx, "/backup/volume", queryOf(volume), add, volume.Entry(), copyAll); err != nil {
					return fmt.Errorf("copying %s: %w", volume.Owner, err)
				}
				fmt.Fprintf(command.OutOrStdout(), "%s copied\n", printable(volume.Owner))
			}
			return err
		})
		if err != nil {
			return err
		}
		fmt.Fprintf(command.OutOrStdout(), "%s has the cluster as of revision %d.\n", args[0], header.Revision)
		if !*volumes && len(header.Volumes) > 0 {
			fmt.Fprintln(command.ErrOrStderr(), "Warning: the claims' contents are left out; --volumes includes them.")
		}
		if *volumes && len(header.Foreign) > 0 {
			fmt.Fprintf(command.ErrOrStderr(), "Warning: these are not Docker volumes, so their contents are left out: %s.\n", printable(strings.Join(header.Foreign, ", ")))
		}
		return nil
	}
	return command
}

func queryOf(volume backup.Volume) url.Values {
	return url.Values{"handle": {volume.Handle}, "engine": {volume.Engine}}
}

func copyAll(to io.Writer, from io.Reader) error {
	_, err := io.Copy(to, from)
	return err
}

func (g *gateway) download(ctx context.Context, path string, query url.Values, add func(string) (io.Writer, error), entry string, pass func(io.Writer, io.Reader) error) error {
	answer, err := g.open(ctx, http.MethodPost, path, query, "*/*", nil)
	if err != nil {
		return err
	}
	defer answer.Close()
	to, err := add(entry)
	if err != nil {
		return err
	}
	return pass(to, answer)
}
