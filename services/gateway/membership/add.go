package membership

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/users"
)

const (
	// tokenLife covers a slow engine, and a restart of the cluster in the middle of a join.
	tokenLife    = time.Hour
	readyTimeout = 2 * time.Minute
	// mostNodes keeps well within the 256 ranges of pod addresses.
	mostNodes = 100
)

// A node's name is its host name on the engine's network, where these are taken.
var reservedNames = []string{"balancer", "gateway", "localhost", "nats", "nats-1", "nats-2", "nats-3", "postgres"}

// platformLabels are the same for all the nodes of an engine.
var platformLabels = []string{corev1.LabelOSStable, corev1.LabelArchStable, "beta.kubernetes.io/os", "beta.kubernetes.io/arch"}

// NewNode is a request for a node. All of it is optional.
type NewNode struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
	CPU    string            `json:"cpu"`
	Memory string            `json:"memory"`
}

func (n NewNode) check(fixed []string) error {
	if n.Name != "" && len(validation.IsDNS1123Label(n.Name)) > 0 {
		return fmt.Errorf("%.80q cannot be a node's name: use up to 63 lower-case letters, digits and dashes", n.Name)
	}
	if slices.Contains(reservedNames, n.Name) || slices.Contains(fixed, n.Name) {
		return fmt.Errorf("the name %s is taken by a part of the cluster that compose.yaml defines", n.Name)
	}
	for _, size := range []struct{ name, written, least string }{{"cpu", n.CPU, "1m"}, {"memory", n.Memory, "1Mi"}} {
		if amount, err := resource.ParseQuantity(size.written); size.written != "" && (err != nil || amount.Cmp(resource.MustParse(size.least)) < 0) {
			return fmt.Errorf("%s must be a quantity of at least %s, not %.80q", size.name, size.least, size.written)
		}
	}
	return nil
}

// Add starts a node on the cluster's engine, and returns its name once it would run a pod.
func (m *Members) Add(ctx context.Context, user auth.User, asked NewNode) (name string, err error) {
	if err := asked.check(m.Fixed); err != nil {
		return "", apierrors.NewBadRequest(err.Error())
	}
	adder, err := m.adder()
	if err != nil {
		return "", err
	}
	// A caller who hangs up leaves a whole node or none.
	whole, cancel := context.WithTimeout(context.WithoutCancel(ctx), engineTimeout)
	defer cancel()
	model, _ := adder.AgentOf()
	order := &wherryv1.AddNode{Cpu: asked.CPU, Memory: asked.Memory}
	if _, err := m.Pipeline.Run(whole, pipeline.Request{User: user}, func(tx *pipeline.Tx) (err error) {
		if order.Name, err = m.nameFor(tx, asked.Name); err != nil {
			return err
		}
		order.JoinToken = join.NewToken(order.Name, m.Authority.Raw())
		return register(tx, order.Name, newSecret(order.Name, order.JoinToken, time.Now().Add(tokenLife)), asked.Labels, model)
	}); err != nil {
		return "", err
	}
	if _, err := adder.Ask(whole, &wherryv1.AnswerResponse{Question: &wherryv1.AnswerResponse_AddNode{AddNode: order}}); err != nil {
		m.abandon(ctx, adder, order.Name)
		return "", apierrors.NewServiceUnavailable(fmt.Sprintf("asking %s to start node %s: %v", adder.Name, order.Name, err))
	}
	return order.Name, m.awaitReady(ctx, order.Name)
}

// nameFor returns the name that was asked for, or else the first free one like node-3.
func (m *Members) nameFor(tx *pipeline.Tx, asked string) (string, error) {
	nodes, err := pipeline.All[*corev1.Node](tx, kinds.Node, "")
	if err == nil && len(nodes) >= mostNodes {
		err = apierrors.NewBadRequest(fmt.Sprintf("the cluster has %d nodes, and none is added past %d", len(nodes), mostNodes))
	}
	if err != nil || asked != "" {
		return asked, err
	}
	for number := 1; ; number++ {
		name := fmt.Sprintf("node-%d", number)
		secret, err := tx.Get(secretTarget(name))
		taken := slices.Contains(m.Fixed, name) || slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return node.Name == name })
		if secret == nil && !taken || err != nil {
			return name, err
		}
	}
}

// register makes the Node before its agent can, because an agent may not give itself every label.
func register(tx *pipeline.Tx, name string, secret *corev1.Secret, labels map[string]string, model string) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
	like, err := pipeline.Peek[*corev1.Node](tx, kinds.Node, "", model)
	if err != nil {
		return err
	}
	for _, label := range platformLabels {
		if like != nil && like.Labels[label] != "" {
			node.Labels[label] = like.Labels[label]
		}
	}
	maps.Copy(node.Labels, labels)
	node.SetGroupVersionKind(kinds.Node.GroupVersionKind)
	if _, err := tx.Create(nodeTarget(name), node); err != nil {
		return err
	}
	_, err = tx.Create(secretTarget(name), secret)
	return err
}

func newSecret(node, token string, end time.Time) *corev1.Secret {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: join.Namespace, Name: join.SecretName(node)}, Type: join.SecretType,
		Data: map[string][]byte{join.DigestKey: users.Digest(token), join.ExpiresKey: end.UTC().AppendFormat(nil, time.RFC3339)},
	}
	secret.SetGroupVersionKind(kinds.Secret.GroupVersionKind)
	return secret
}

func (m *Members) awaitReady(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	missing, err := m.Readiness.AwaitUsable(ctx, readiness.Cluster{Nodes: []string{name}, Connected: m.Connected})
	if err != nil || len(missing) == 0 {
		return err
	}
	return apierrors.NewTimeoutError(fmt.Sprintf(
		"node %s was added, but is not usable yet (%s: %s); `docker ps --all --filter label=wherry.dev/node=%[1]s` lists its containers, and `wherry node rm %[1]s` removes it",
		name, missing[0].Object, missing[0].Message), 0)
}
