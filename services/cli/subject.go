package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	discoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// subject is what a command is asked about. The gateway knows what a kind's short name stands for.
type subject struct{ kind, name string }

// parseSubject reads KIND/NAME or KIND NAME, as kubectl does. With KIND alone, or nothing, the rest is empty.
func parseSubject(args []string) (subject, error) {
	if len(args) == 0 {
		return subject{}, nil
	}
	parts := strings.Split(strings.Join(args, "/"), "/")
	if len(parts) > 2 || slices.ContainsFunc(parts, func(part string) bool { return part == "" || part == "." || part == ".." }) {
		return subject{}, fmt.Errorf("name an object as KIND/NAME, such as deploy/web, not %q", strings.Join(args, " "))
	}
	parts = append(parts, "")
	return subject{parts[0], parts[1]}, nil
}

// parseNamed is parseSubject for a command that needs one object.
func parseNamed(args []string) (subject, error) {
	s, err := parseSubject(args)
	if err == nil && s.name == "" {
		err = errors.New("name an object as KIND/NAME, such as deploy/web")
	}
	return s, err
}

// under returns the subject's path below a route such as "/why".
func (s subject) under(route string) string {
	return path.Join(route, url.PathEscape(s.kind), url.PathEscape(s.name))
}

// inNamespace returns a query with the namespace of -n, or else the kubeconfig's.
func (g *gateway) inNamespace() (url.Values, error) {
	if err := g.connect(); err != nil {
		return nil, err
	}
	namespace, _, err := g.config.Namespace()
	return url.Values{"namespace": {namespace}}, err
}

// completeSubject is the ValidArgsFunction of a command that takes KIND/NAME.
func (g *gateway) completeSubject(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	kind, _, named := strings.Cut(typed, "/")
	prefix := kind + "/"
	if len(args) == 1 && !strings.Contains(args[0], "/") {
		kind, prefix, named = args[0], "", true
	} else if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var offers []string
	directive := cobra.ShellCompDirectiveNoFileComp
	for _, resource := range g.resources(command.Context()) {
		if !named {
			offers, directive = append(offers, resource.SingularName+"/"), directive|cobra.ShellCompDirectiveNoSpace
		} else if slices.Contains(append(resource.ShortNames, resource.Name, resource.SingularName), strings.ToLower(kind)) {
			for _, name := range g.names(command, resource) {
				offers = append(offers, prefix+name)
			}
			break
		}
	}
	slices.Sort(offers)
	return slices.DeleteFunc(slices.Compact(offers), func(offer string) bool { return !strings.HasPrefix(offer, typed) }), directive
}

// resources returns what can be listed, with its group and version. A shell has no place for an error.
// client-go's discovery would bring in every group's types, and so double the program.
func (g *gateway) resources(ctx context.Context) (listable []metav1.APIResource) {
	for _, group := range slices.Concat(g.groups(ctx, "/api"), g.groups(ctx, "/apis")) {
		// The preferred version comes first.
		for _, version := range group.Versions {
			for _, r := range version.Resources {
				if slices.Contains(r.Verbs, "watch") {
					listable = append(listable, metav1.APIResource{
						Name: r.Resource, SingularName: r.SingularResource, ShortNames: r.ShortNames,
						Namespaced: r.Scope == discoveryv2.ScopeNamespace, Version: path.Join(group.Name, version.Version),
					})
				}
			}
		}
	}
	return listable
}

func (g *gateway) groups(ctx context.Context, root string) []discoveryv2.APIGroupDiscovery {
	answer, err := g.read(ctx, root, nil, "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList")
	if err != nil {
		return nil
	}
	defer answer.Close()
	var list discoveryv2.APIGroupDiscoveryList
	_ = json.NewDecoder(answer).Decode(&list)
	return list.Items
}

func (g *gateway) names(command *cobra.Command, resource metav1.APIResource) (names []string) {
	query, err := g.inNamespace()
	if err != nil {
		return nil
	}
	where := "/apis/" + resource.Version
	if resource.Version == "v1" {
		where = "/api/v1"
	}
	if resource.Namespaced {
		where = path.Join(where, "namespaces", url.PathEscape(query.Get("namespace")))
	}
	answer, _ := g.call(command.Context(), http.MethodGet, path.Join(where, resource.Name), url.Values{"limit": {"500"}}, nil)
	var list metav1.PartialObjectMetadataList
	_ = json.Unmarshal(answer, &list)
	for _, item := range list.Items {
		names = append(names, printable(item.Name))
	}
	return names
}
