package membership

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/network"
)

// inherited are the settings that a guest takes over from the server's first node.
var inherited = []string{
	network.PodsSetting, network.ServicesSetting, "WHERRY_IMAGES", "WHERRY_EVICTION", "WHERRY_EGRESS", "WHERRY_DNS_UPSTREAM",
	"WHERRY_HOST_ADDRESS", "WHERRY_INGRESS_HTTP_PORT", "WHERRY_INGRESS_HTTPS_PORT", "WHERRY_LOG_LEVEL", "WHERRY_LOG_FORMAT",
}

// invited returns the node and the Secret of a token that is for another host.
func (m *Members) invited(ctx context.Context, user auth.User) (string, *corev1.Secret, error) {
	node, isApplicant := strings.CutPrefix(user.Name, join.UserPrefix)
	secret, err := replica.Find[*corev1.Secret](ctx, m.Pipeline.Replica, kinds.Secret, join.Namespace, join.SecretName(node))
	if err == nil && (!isApplicant || secret == nil || string(secret.UID) != user.UID || !isGuest(secret)) {
		err = forbid(errors.New("this takes a token from `wherry node token`"))
	}
	return node, secret, err
}

// Terms tells the bearer of a token how to make its node.
func (m *Members) Terms(ctx context.Context, user auth.User) (join.Terms, error) {
	_, secret, err := m.invited(ctx, user)
	if err != nil {
		return join.Terms{}, err
	}
	terms := join.Terms{Admission: user.UID, Joined: hasJoined(secret), RPCPort: m.Public.RPCPort, Settings: map[string]string{}}
	if terms.Network, err = netip.ParsePrefix(string(secret.Data[join.NetworkKey])); err != nil {
		return terms, fmt.Errorf("reading the Secret %s: %w", secret.Name, err)
	}
	for _, service := range m.Desk.Settings(ctx, m.Fixed[:min(1, len(m.Fixed))]) {
		if service.Node == "" {
			continue
		}
		if service.Error != "" {
			return terms, apierrors.NewServiceUnavailable(fmt.Sprintf("asking the %s of node %s for its settings: %s", service.Service, service.Node, service.Error))
		}
		for name, value := range service.Settings {
			if name == "WHERRY_CLUSTER" {
				terms.Cluster = value
			} else if slices.Contains(inherited, name) {
				terms.Settings[name] = value
			}
		}
	}
	return terms, nil
}

func hasJoined(secret *corev1.Secret) bool {
	return len(secret.Data[string(join.Agent)])+len(secret.Data[string(join.Proxy)]) > 0
}

// AwaitGuest returns once the node of a token would run a pod.
func (m *Members) AwaitGuest(ctx context.Context, user auth.User) (string, error) {
	node, _, err := m.invited(ctx, user)
	if err != nil {
		return "", err
	}
	return node, m.awaitReady(ctx, node)
}
