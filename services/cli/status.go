package main

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"wherry.dev/wherry/services/internal/health"
)

func statusCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "status", Short: "Show each service's health, and how far it lags", Args: cobra.NoArgs,
		Long: "Show each service's health, and how far it lags. It works while Postgres is down.\n" +
			"The exit code is 0 if all is well, 1 if the cluster cannot be asked, and 2 if some part is unwell.",
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		status, err := fetch[health.Status](command.Context(), api, http.MethodGet, "/status", nil)
		switch {
		case err != nil:
		case output.json:
			err = printJSON(command.OutOrStdout(), status)
		default:
			err = printStatus(command.OutOrStdout(), status)
		}
		if err == nil && !status.Healthy {
			return exitError{code: 2}
		}
		return err
	}
	return command
}

func printStatus(w io.Writer, status health.Status) error {
	table := newTable(w, "COMPONENT", "REPLICA", "STATE", "LAG", "QUEUED", "NOTE")
	for _, c := range status.Components {
		lag, queued, note := "-", "-", c.Message
		var seconds float64
		for _, feed := range c.Feeds {
			seconds = max(seconds, feed.Seconds)
			lag = time.Duration(seconds * float64(time.Second)).Round(time.Millisecond).String()
		}
		var keys int64
		for _, depth := range c.Queues {
			keys += depth
			queued = strconv.FormatInt(keys, 10)
		}
		if c.Leading {
			note = cmp.Or(note, "leader")
		}
		table.row(c.Name, cmp.Or(c.Replica, "-"), string(c.State), lag, queued, note)
	}
	return table.Flush()
}
