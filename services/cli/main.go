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
	group := func(title string, members ...*cobra.Command) {
		command.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, member := range members {
			member.GroupID = title
		}
		command.AddCommand(members...)
	}
	group("Change", applyCommand(api), deleteCommand(api), undoCommand(api))
	group("Understand", whyCommand(api), traceCommand(api), historyCommand(api), getCommand(api), consoleCommand(api))
	group("Look inside", statusCommand(api), configCommand(api), changesCommand(api), storeCommand(api), auditCommand(api))
	group("Administer", nodeCommand(api), userCommand(api), backupCommand(api), restoreCommand(api), doctorCommand(api))
	command.AddCommand(versionCommand(api))
	return command
}
