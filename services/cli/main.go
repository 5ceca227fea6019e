// Cli is the `wherry` command, for what Wherry offers beyond the Kubernetes API. Installed as
// kubectl-wherry it is also `kubectl wherry`.
package main

import (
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
		os.Exit(complain(os.Stderr, err))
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
	command.AddCommand(whyCommand(api))
	command.AddCommand(
		applyCommand(api),
		auditCommand(api),
		backupCommand(api),
		changesCommand(api),
		consoleCommand(api),
		deleteCommand(api),
		doctorCommand(api),
		restoreCommand(api),
		statusCommand(api),
		storeCommand(api),
		userCommand(api),
		versionCommand(api),
	)
	command.AddCommand(traceCommand(api), historyCommand(api), getCommand(api), undoCommand(api))
	command.AddCommand(configCommand(api), nodeCommand(api))
	return command
}
