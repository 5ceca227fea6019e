package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

type auditedObject struct{ Resource, Namespace, Name, Subresource string }

func (o auditedObject) String() string { return path.Join(o.Resource, o.Name, o.Subresource) }

// auditEvent is as much of an audit.k8s.io/v1 Event as the table shows.
type auditEvent struct {
	RequestReceivedTimestamp time.Time
	Verb, RequestURI         string
	User, ImpersonatedUser   struct{ Username string }
	ObjectRef                *auditedObject
	ResponseStatus           struct{ Code int }
	Annotations              map[string]string
}

func auditCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "audit", Short: "Print who has asked for what, and with which result", Args: cobra.NoArgs,
		Example: "  wherry audit --user alice\n  wherry audit --verb delete --object deployment/web -n shop",
	}
	flags, output := command.Flags(), outputFlag(command)
	flags.String("user", "", "only this `user`'s requests, and those that impersonated them")
	flags.String("verb", "", "only this `verb`: get, list, watch, create, update, patch, delete, or post for /apply")
	flags.String("object", "", "only requests about a `RESOURCE[/NAME]`")
	flags.Uint("limit", 100, "how many of the newest events to print")
	command.RunE = func(command *cobra.Command, _ []string) error {
		query := url.Values{}
		for _, name := range []string{"user", "verb", "object", "namespace", "limit"} {
			if flag := command.Flag(name); flag.Changed {
				query.Set(name, flag.Value.String())
			}
		}
		answer, err := api.call(command.Context(), http.MethodGet, "/audit", query, nil)
		if err != nil {
			return err
		}
		if output.json {
			return printJSON(command.OutOrStdout(), answer)
		}
		var list struct{ Items []auditEvent }
		if err := json.Unmarshal(answer, &list); err != nil {
			return fmt.Errorf("reading the events: %w", err)
		}
		if len(list.Items) == 0 {
			fmt.Fprintln(command.ErrOrStderr(), "The audit log has no such event.")
			return nil
		}
		table := newTable(command.OutOrStdout(), "TIME", "USER", "VERB", "CODE", "NAMESPACE", "OBJECT")
		for _, event := range list.Items {
			namespace, object := event.target()
			table.row(event.RequestReceivedTimestamp.Local().Format(time.DateTime), event.caller(), event.Verb, strconv.Itoa(event.ResponseStatus.Code), namespace, object)
		}
		return table.Flush()
	}
	return command
}

func (e auditEvent) caller() string {
	if as := e.ImpersonatedUser.Username; as != "" {
		return e.User.Username + " as " + as
	}
	return cmp.Or(e.User.Username, "<unknown>")
}

func (e auditEvent) target() (namespace, object string) {
	if e.ObjectRef != nil {
		return e.ObjectRef.Namespace, e.ObjectRef.String()
	}
	object, _, _ = strings.Cut(e.RequestURI, "?")
	var listed []auditedObject
	if json.Unmarshal([]byte(e.Annotations["wherry.dev/objects"]), &listed) != nil || len(listed) == 0 {
		return "", object
	}
	if object += " " + listed[0].String(); len(listed) > 1 {
		object += fmt.Sprintf(" and %d more", len(listed)-1)
	}
	return listed[0].Namespace, object
}
