// Cli is the `wherry` command, for what Wherry offers beyond the Kubernetes API. Installed as
// kubectl-wherry it is also `kubectl wherry`.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

func main() {
	command := newCommand()
	if filepath.Base(os.Args[0]) == "kubectl-wherry" {
		command.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl wherry"}
	}
	if err := command.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	command := &cobra.Command{
		Use:           "wherry",
		Short:         "Apply manifests to a Wherry cluster, and see what they caused",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	api := newGateway(command.PersistentFlags())
	command.AddCommand(applyCommand(api), deleteCommand(api), changesCommand(api), storeCommand(api), auditCommand(api), userCommand(api), versionCommand(api))
	return command
}
