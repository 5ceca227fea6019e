package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"
)

const changesPerPage = 500

// changeLog is a stretch of the log. Its changes stay as they came, so that -o json loses nothing.
type changeLog struct {
	Revision int64             `json:"revision"`
	Changes  []json.RawMessage `json:"changes"`
}

func changesCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{Use: "changes", Short: "Print the cluster's log of changes, with the cause of each", Args: cobra.NoArgs}
	after := command.Flags().Int64("after", 0, "start after this `revision`")
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		log, err := readChanges(command.Context(), api, *after)
		if err != nil {
			return err
		}
		if output.json {
			return printJSON(command.OutOrStdout(), log)
		}
		return log.print(command.OutOrStdout())
	}
	return command
}

func readChanges(ctx context.Context, api *gateway, after int64) (changeLog, error) {
	log := changeLog{Revision: after, Changes: []json.RawMessage{}}
	for {
		query := url.Values{"limit": {strconv.Itoa(changesPerPage)}}
		if log.Revision != 0 {
			query.Set("after", strconv.FormatInt(log.Revision, 10))
		}
		page, err := fetch[changeLog](ctx, api, http.MethodGet, "/changes", query)
		if err != nil {
			return log, err
		}
		log.Revision, log.Changes = page.Revision, append(log.Changes, page.Changes...)
		// A short page is not the end: the gateway may also cut a page by its size.
		if len(page.Changes) == 0 {
			return log, nil
		}
	}
}

func (l changeLog) print(w io.Writer) error {
	table := newTable(w, "REVISION", "CAUSE", "TIME", "ACTOR", "VERB", "NAMESPACE", "OBJECT")
	for _, raw := range l.Changes {
		var c struct {
			Revision, Cause                        int64
			Time                                   time.Time
			Actor, Verb, Resource, Namespace, Name string
		}
		if err := json.Unmarshal(raw, &c); err != nil {
			return fmt.Errorf("reading a change: %w", err)
		}
		cause := "-"
		if c.Cause != 0 {
			cause = strconv.FormatInt(c.Cause, 10)
		}
		table.row(strconv.FormatInt(c.Revision, 10), cause, c.Time.Local().Format("15:04:05.000"), c.Actor, c.Verb, c.Namespace, c.Resource+"/"+c.Name)
	}
	return table.Flush()
}
