package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"wherry.dev/wherry/services/internal/console"
	"wherry.dev/wherry/services/internal/terminal"
)

func consoleCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "console", Short: "Open the console in a browser, signed in as you", Args: cobra.NoArgs,
		Long: `Open the console in a browser, signed in as you. The link is printed too, and works once.

If the cluster is on another machine, or its console has no fixed port, this command
serves the console on a free port of 127.0.0.1 until you interrupt it.`,
	}
	printOnly := command.Flags().Bool("no-open", false, "only print the link")
	command.RunE = func(command *cobra.Command, _ []string) error {
		query, err := api.inNamespace()
		if err != nil {
			return err
		}
		show := func(link string) {
			link += "&" + query.Encode()
			fmt.Fprintln(command.OutOrStdout(), terminal.Safe(link))
			if !*printOnly && terminal.Is(command.OutOrStdout()) && openBrowser(link) != nil {
				fmt.Fprintln(command.ErrOrStderr(), "No browser could be started: open the link yourself, within five minutes.")
			}
		}
		link, err := fetch[struct{ URL string }](command.Context(), api, http.MethodPost, "/console/link", nil)
		if err != nil {
			return err
		}
		// The link is handed to another program, so a server does not get to choose what it is.
		if isLoopback(api.server.Hostname()) && strings.HasPrefix(link.URL, "http://127.0.0.1:") {
			show(link.URL)
			return nil
		}
		return api.serveConsole(command.Context(), func(link string) {
			show(link)
			fmt.Fprintln(command.ErrOrStderr(), "The console is served by this command. Press Ctrl-C to stop.")
		})
	}
	return command
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// serveConsole serves the console here, and passes its requests on with the kubeconfig's credential.
func (g *gateway) serveConsole(ctx context.Context, listening func(link string)) error {
	sessions, err := console.NewSessions([]byte(rand.Text()))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	relay := &httputil.ReverseProxy{Transport: g.client.Transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(g.server) }}
	server := &http.Server{Handler: console.Handler(sessions, relay), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	listening(sessions.Link(listener.Addr().String(), console.Credential{}))
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func openBrowser(link string) error {
	switch runtime.GOOS {
	case "darwin":
		return exec.Command("open", link).Start()
	case "windows":
		return exec.Command("rundll32", "url.dll,FileProtocolHandler", link).Start()
	}
	return exec.Command("xdg-open", link).Start()
}
