package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"

	"wherry.dev/wherry/services/internal/users"
)

const (
	rbacPath    = "/apis/rbac.authorization.k8s.io/v1"
	userSecrets = "/api/v1/namespaces/" + users.Namespace + "/secrets"
)

func userCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{Use: "user", Short: "Give people a way in, and take it away"}
	command.AddCommand(userAddCommand(api), userRemoveCommand(api), userListCommand(api))
	return command
}

func oneUserName(command *cobra.Command, args []string) error {
	if err := cobra.ExactArgs(1)(command, args); err != nil {
		return err
	}
	if name := args[0]; len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > validation.LabelValueMaxLength || name == "admin" {
		return fmt.Errorf("%q cannot be a user's name: use up to 63 lower-case letters, digits, dots and dashes, other than \"admin\"", name)
	}
	return nil
}

func userAddCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{
		Use: "add NAME --role ROLE [-n NAMESPACE]", Short: "Make a user, and print their kubeconfig", Args: oneUserName,
		Long:    "Make a user, and print their kubeconfig. The role holds in the namespace of -n, or without it in the\nwhole cluster. The token is shown this once: the cluster keeps only its digest.",
		Example: "  wherry user add alice --role edit -n shop > alice.kubeconfig",
	}
	role := command.Flags().String("role", "", "view, edit, admin, cluster-admin, or another ClusterRole or Role")
	command.MarkFlagsOneRequired("role")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx, name, namespace := command.Context(), args[0], command.Flag("namespace").Value.String()
		switch _, err := api.call(ctx, http.MethodGet, userSecrets+"/"+users.ObjectName(name), nil, nil); {
		case err == nil:
			return fmt.Errorf("user %s exists: give them more rights with `kubectl create rolebinding --user %[1]s`, or run `wherry user rm %[1]s` first", name)
		case !apierrors.IsNotFound(err):
			return err
		}
		binding, err := bindingOf(ctx, api, name, *role, namespace)
		if err != nil {
			return err
		}
		token := users.NewToken(name)
		config, err := kubeconfigOf(api, name, namespace, token)
		if err != nil {
			return err
		}
		secret := secretOf(name)
		secret.Type, secret.Data = users.SecretType, map[string][]byte{users.DigestKey: users.Digest(token)}
		if err := api.together(ctx, http.MethodPost, secret, binding); err != nil {
			return err
		}
		_, err = command.OutOrStdout().Write(config)
		return err
	}
	return command
}

func metadataOf(user, namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: users.ObjectName(user), Labels: map[string]string{users.Label: user}}
}

func secretOf(user string) *corev1.Secret {
	return &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metadataOf(user, users.Namespace)}
}

// typed makes a RoleBinding stand for either kind of binding, which have the same fields.
func typed(binding *rbacv1.RoleBinding) *rbacv1.RoleBinding {
	if binding.APIVersion, binding.Kind = rbacv1.SchemeGroupVersion.String(), "RoleBinding"; binding.Namespace == "" {
		binding.Kind = "ClusterRoleBinding"
	}
	return binding
}

// bindingOf prefers a Role of the namespace to a ClusterRole of the same name.
func bindingOf(ctx context.Context, api *gateway, user, role, namespace string) (*rbacv1.RoleBinding, error) {
	if faults := append(rest.IsValidPathSegmentName(role), rest.IsValidPathSegmentName(namespace)...); len(faults) > 0 || role == "" {
		return nil, fmt.Errorf("there can be no role %q in the namespace %q", role, namespace)
	}
	for _, place := range []struct{ kind, path string }{{"Role", "/namespaces/" + namespace + "/roles/"}, {"ClusterRole", "/clusterroles/"}} {
		if place.kind == "Role" && namespace == "" {
			continue
		}
		if _, err := api.call(ctx, http.MethodGet, rbacPath+place.path+role, nil, nil); !apierrors.IsNotFound(err) {
			return typed(&rbacv1.RoleBinding{
				ObjectMeta: metadataOf(user, namespace), RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: place.kind, Name: role},
				Subjects: []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
			}), err
		}
	}
	return nil, fmt.Errorf("there is no role %q: the standard ones are view, edit, admin and cluster-admin", role)
}

func kubeconfigOf(api *gateway, user, namespace, token string) ([]byte, error) {
	own, err := api.config.ClientConfig()
	if err == nil {
		err = rest.LoadTLSFiles(own)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	const cluster = "wherry"
	name := user + "@" + cluster
	return clientcmd.Write(kubeconfig.Config{
		Clusters:       map[string]*kubeconfig.Cluster{cluster: {Server: own.Host, TLSServerName: own.ServerName, CertificateAuthorityData: own.CAData}},
		AuthInfos:      map[string]*kubeconfig.AuthInfo{user: {Token: token}},
		Contexts:       map[string]*kubeconfig.Context{name: {Cluster: cluster, AuthInfo: user, Namespace: namespace}},
		CurrentContext: name,
	})
}

// together applies or deletes some objects in one transaction.
func (g *gateway) together(ctx context.Context, method string, objects ...runtime.Object) error {
	var file bytes.Buffer
	for _, object := range objects {
		file.WriteString("---\n")
		if err := json.NewEncoder(&file).Encode(object); err != nil {
			return err
		}
	}
	_, err := g.call(ctx, method, "/apply", nil, &file)
	return err
}

// bindings returns the bindings of both kinds that a label selector picks.
func bindings(ctx context.Context, api *gateway, selector string) (all []rbacv1.RoleBinding, err error) {
	for _, resource := range []string{"/clusterrolebindings", "/rolebindings"} {
		list, err := fetch[rbacv1.RoleBindingList](ctx, api, http.MethodGet, rbacPath+resource, url.Values{"labelSelector": {selector}})
		if err != nil {
			return nil, err
		}
		all = append(all, list.Items...)
	}
	return all, nil
}

func userRemoveCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{Use: "rm NAME", Short: "Revoke a user's token, and remove the role that came with it", Args: oneUserName}
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx, name := command.Context(), args[0]
		held, err := bindings(ctx, api, users.Label+"="+name)
		if err != nil {
			return err
		}
		if _, err := api.call(ctx, http.MethodGet, userSecrets+"/"+users.ObjectName(name), nil, nil); apierrors.IsNotFound(err) && len(held) == 0 {
			return fmt.Errorf("there is no user %s; `wherry user ls` lists them", name)
		}
		objects := []runtime.Object{secretOf(name)}
		for _, binding := range held {
			objects = append(objects, typed(&rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: binding.Namespace, Name: binding.Name}}))
		}
		if err := api.together(ctx, http.MethodDelete, objects...); err != nil {
			return err
		}
		fmt.Fprintf(command.OutOrStdout(), "user/%s removed\n", name)
		return nil
	}
	return command
}

func userListCommand(api *gateway) *cobra.Command {
	command := &cobra.Command{Use: "ls", Short: "List the users, each with the role that they were added with", Args: cobra.NoArgs}
	command.RunE = func(command *cobra.Command, _ []string) error {
		secrets, err := fetch[corev1.SecretList](command.Context(), api, http.MethodGet, userSecrets, url.Values{"fieldSelector": {"type=" + users.SecretType}})
		if err != nil {
			return err
		}
		held, err := bindings(command.Context(), api, users.Label)
		if err != nil {
			return err
		}
		given := map[string]rbacv1.RoleBinding{}
		for _, binding := range held {
			given[binding.Name] = binding
		}
		table := newTable(command.OutOrStdout(), "NAME", "ROLE", "NAMESPACE")
		for _, secret := range secrets.Items {
			table.row(strings.TrimPrefix(secret.Name, users.ObjectName("")), given[secret.Name].RoleRef.Name, given[secret.Name].Namespace)
		}
		return table.Flush()
	}
	return command
}
