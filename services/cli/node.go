package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/join"
)

func nodeCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{Use: "node", Short: "Add and remove nodes, and look at their rules"}
	command.AddCommand(nodeAddCommand(api), nodeTokenCommand(api), nodeRemoveCommand(api), nodeRulesCommand(api))
	return command
}

func oneNodeName(command *cobra.Command, args []string) error {
	if err := cobra.ExactArgs(1)(command, args); err != nil {
		return err
	}
	if len(validation.IsDNS1123Subdomain(args[0])) > 0 {
		return fmt.Errorf("%q cannot be a node's name; `kubectl get nodes` lists them", args[0])
	}
	return nil
}

func nodeAddCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "add [NAME]", Short: "Start another node on the cluster's Docker engine", Args: cobra.MaximumNArgs(1),
		Long:    "Start another node on the cluster's Docker engine, and return once it would run a pod.\nWithout a name it gets the first that is free, such as node-3.",
		Example: "  wherry node add\n  wherry node add small --cpu 1 --memory 1Gi --label topology.kubernetes.io/zone=b",
	}
	var asked struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
		CPU    string            `json:"cpu"`
		Memory string            `json:"memory"`
	}
	command.Flags().StringToStringVarP(&asked.Labels, "label", "l", nil, "a label of the Node, as `KEY=VALUE`; may be repeated")
	command.Flags().StringVar(&asked.CPU, "cpu", "", "the node's CPUs, as a `quantity` such as 2 or 500m")
	command.Flags().StringVar(&asked.Memory, "memory", "", "the node's memory, as a `quantity` such as 4Gi")
	command.RunE = func(command *cobra.Command, args []string) error {
		asked.Name = strings.Join(args, "")
		body, err := json.Marshal(asked)
		if err != nil {
			return err
		}
		answer, err := api.call(command.Context(), http.MethodPost, "/nodes", nil, bytes.NewReader(body))
		if err != nil {
			return err
		}
		if err := json.Unmarshal(answer, &asked); err != nil {
			return err
		}
		fmt.Fprintf(command.OutOrStdout(), "node/%s added\n", asked.Name)
		return nil
	}
	return command
}

func nodeRemoveCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "rm NAME", Short: "Drain a node that was added or has joined, and remove it", Args: oneNodeName,
		Long: "Drain a node that was added, within the disruption budgets, and then remove its containers, its volumes,\n" +
			"its credentials and its Node. The volumes of claims stay. If the drain fails, the node stays, cordoned.\n" +
			"For a node on another host, it prints the command that removes the containers there.",
	}
	force := command.Flags().Bool("force", false, "also evict the pods that no controller would make again")
	timeout := command.Flags().Duration("timeout", 5*time.Minute, "how long the drain may take")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx, name := command.Context(), args[0]
		// A node that cannot be removed is not drained either.
		if _, err := api.call(ctx, http.MethodDelete, "/nodes/"+name, url.Values{"dryRun": {"All"}}, nil); err != nil {
			return err
		}
		node, err := fetch[corev1.Node](ctx, api, http.MethodGet, "/api/v1/nodes/"+name, nil)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err := (&drain{api: api, node: name, force: *force, out: command.OutOrStdout()}).run(ctx, *timeout); err != nil {
			return err
		}
		if _, err := api.call(ctx, http.MethodDelete, "/nodes/"+name, nil, nil); err != nil {
			return err
		}
		fmt.Fprintf(command.OutOrStdout(), "node/%s removed\n", name)
		if node.Labels[dockervolume.EngineLabel] == name && name != hosts.ServerEngine {
			fmt.Fprintf(command.OutOrStdout(), "To remove its containers, run this on its host:\n%s%s node-agent leave\n", onGuest, join.GuestImage)
		}
		return nil
	}
	return command
}

type serviceRule struct {
	Protocol, Frontend, Type, Owner string
	AffinitySeconds                 int
	Backends                        []struct {
		Address, Pod string
		InsideOnly   bool
	}
}

func nodeRulesCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "rules NODE", Short: "Print where a node's kernel sends the connections to each Service", Args: oneNodeName,
		Long: "Print the Service rules that are in a node's nftables table now, with the names of their Services and pods.\nA new connection goes to one of its frontend's backends, chosen at random.",
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		answer, err := api.call(command.Context(), http.MethodGet, "/nodes/"+args[0]+"/rules", nil, nil)
		if err != nil {
			return err
		}
		if output.json {
			return printJSON(command.OutOrStdout(), answer)
		}
		var held struct{ Rules []serviceRule }
		if err := json.Unmarshal(answer, &held); err != nil {
			return err
		}
		table := newTable(command.OutOrStdout(), "SERVICE", "TYPE", "FRONTEND", "BACKEND", "POD")
		for _, rule := range held.Rules {
			rule.print(table)
		}
		return table.Flush()
	}
	return command
}

// print gives each backend a whole line, so that grep finds all of a Service or a pod.
func (r serviceRule) print(to table) {
	frontend := r.Frontend + "/" + r.Protocol
	if len(r.Backends) == 0 {
		to.row(r.Owner, r.Type, frontend, "<none>", "(connections are refused)")
	}
	for _, backend := range r.Backends {
		pod := orNone(backend.Pod)
		if backend.InsideOnly {
			pod += " (not for clients outside the node)"
		}
		if r.AffinitySeconds > 0 {
			pod += fmt.Sprintf(" (keeps a client for %ds)", r.AffinitySeconds)
		}
		to.row(orNone(r.Owner), orNone(r.Type), frontend, backend.Address, pod)
	}
}
