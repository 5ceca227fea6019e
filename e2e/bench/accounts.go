package main

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

// stepDown goes on as a ServiceAccount with a role, since RBAC is never asked about an administrator.
// The accounts of simulated nodes get that role too.
func (c *cluster) stepDown(ctx context.Context) error {
	const name = "bench"
	token, err := c.newAccount(ctx, metav1.NamespaceSystem, name)
	if err != nil {
		return err
	}
	if _, err := c.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{
			{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: name},
			{Kind: rbacv1.GroupKind, Name: "system:serviceaccounts:" + corev1.NamespaceNodeLease},
		},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := c.connect(token); err != nil {
		return err
	}
	return until(ctx, "the account has its role", func() error {
		_, err := c.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		return err
	})
}

// newAccount returns the token of a new ServiceAccount.
func (c *cluster) newAccount(ctx context.Context, namespace, name string) (string, error) {
	accounts := c.CoreV1().ServiceAccounts(namespace)
	if _, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(6 * 3600))}}
	issued, err := accounts.CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return issued.Status.Token, nil
}

// leasesOf gives a node an identity and a connection of its own, as a kubelet has, until ctx ends.
func (c *cluster) leasesOf(ctx context.Context, node string) (leases coordination.LeaseInterface, err error) {
	config := rest.CopyConfig(c.config)
	if config.BearerToken, err = c.newAccount(ctx, corev1.NamespaceNodeLease, node); err != nil {
		return nil, err
	}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { utilnet.CloseIdleConnectionsFor(connection.Transport) })
	client, err := coordination.NewForConfigAndClient(config, connection)
	if err != nil {
		return nil, err
	}
	return client.Leases(corev1.NamespaceNodeLease), nil
}
