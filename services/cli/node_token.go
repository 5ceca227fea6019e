package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/join"
)

// onGuest begins a command that acts on the engine of another host.
const onGuest = "docker run --rm --pull never --network host -v /var/run/docker.sock:/var/run/docker.sock "

func nodeTokenCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "token [NAME]", Short: "Print the command that makes another Docker host a node", Args: cobra.MaximumNArgs(1),
		Long: "Print the command that makes another Docker host a node. It needs only curl and Docker there, and serves one host.\n" +
			"With the name of a node that has joined, the command brings that host up to the server's version and settings.",
		Example: "  wherry node token\n  wherry node token edge --label topology.kubernetes.io/zone=b | ssh edge sh",
	}
	flags := command.Flags()
	labels := flags.StringToStringP("label", "l", nil, "a label of the Node, as `KEY=VALUE`; may be repeated")
	life := flags.Duration("ttl", time.Hour, "how long the command works")
	server := flags.String("server", "", "the `host` by which the new one reaches the server (default WHERRY_PUBLIC_HOST)")
	address := flags.String("address", "", "the `IP` at which the other hosts reach the new one (default its own, on its way to the server)")
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if parsed, _ := netip.ParseAddr(*address); *address != "" && !parsed.Is4() {
			return fmt.Errorf("--address must be an IPv4 address, not %q", *address)
		}
		if *server != "" && len(validation.IsDNS1123Subdomain(*server)) > 0 {
			return fmt.Errorf("--server must be a DNS name or an IPv4 address, with no port, not %q", *server)
		}
		body, err := json.Marshal(struct {
			Name   string            `json:"name"`
			Labels map[string]string `json:"labels"`
			TTL    string            `json:"ttl"`
		}{strings.Join(args, ""), *labels, life.String()})
		if err != nil {
			return err
		}
		answer, err := api.call(command.Context(), http.MethodPost, "/hosts", nil, bytes.NewReader(body))
		if err != nil {
			return err
		}
		var invitation join.Invitation
		if err := json.Unmarshal(answer, &invitation); err != nil {
			return err
		}
		if _, port, _ := net.SplitHostPort(invitation.Server); *server != "" {
			invitation.Server = net.JoinHostPort(*server, port)
		}
		if output.json {
			return printJSON(command.OutOrStdout(), struct {
				join.Invitation
				Command string `json:"command"`
			}{invitation, joinCommand(invitation, *address)})
		}
		fmt.Fprintf(command.ErrOrStderr(), "Run this on the host of node/%s before %s:\n", printable(invitation.Name), printable(invitation.Expires))
		fmt.Fprintln(command.OutOrStdout(), printable(joinCommand(invitation, *address)))
		return nil
	}
	return command
}

// joinCommand has curl go by the server's key alone, since the host does not have the authority yet.
func joinCommand(i join.Invitation, address string) string {
	if address != "" {
		address = "-e WHERRY_PUBLIC_HOST=" + address + " "
	}
	return fmt.Sprintf("curl -fsS --insecure --pinnedpubkey %s -H %s %s | docker load --quiet && %s%s%s node-agent join %s %s",
		shellWord("sha256//"+i.ServerKey), shellWord("Authorization: Bearer "+i.Token), shellWord("https://"+i.Server+join.ImagesPath),
		onGuest, address, join.GuestImage, shellWord(i.Server), shellWord(i.Token))
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
