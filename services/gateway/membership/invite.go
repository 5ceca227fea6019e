package membership

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/network"
)

const longestTokenLife = 7 * 24 * time.Hour

// Public is how other hosts reach a server.
type Public struct {
	// API is a host and a port. It is empty if the cluster is not a server.
	API     string
	RPCPort uint16
	// Networks has a /24 for the Docker network of each host that joins.
	Networks netip.Prefix
	// Programs is the folder from which the images for those hosts are made.
	Programs string
}

// NewHost is a request for a token. All of it is optional.
type NewHost struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
	// TTL is a duration, such as "30m".
	TTL string `json:"ttl"`
}

func (h NewHost) check(fixed []string) (life time.Duration, err error) {
	life, err = time.ParseDuration(cmp.Or(h.TTL, tokenLife.String()))
	if err != nil || life < time.Second || life > longestTokenLife {
		return 0, fmt.Errorf("a token lasts from 1s to %.0fh, not %.80q", longestTokenLife.Hours(), h.TTL)
	}
	// A guest's engine has its node's name.
	return life, NewNode{Name: h.Name}.check(append(slices.Clip(fixed), hosts.ServerEngine))
}

// Invite makes a node for another host, and the token with which that joins. For such a node that
// exists it replaces the token, which then serves only the host that has the node's keys, if one has.
func (m *Members) Invite(ctx context.Context, user auth.User, asked NewHost) (join.Invitation, error) {
	life, err := asked.check(m.Fixed)
	if m.Public.API == "" {
		err = errors.New("other hosts cannot reach this cluster: start it with compose.prod.yaml and WHERRY_PUBLIC_HOST, as docs/hosts.md describes")
	}
	if err != nil {
		return join.Invitation{}, apierrors.NewBadRequest(err.Error())
	}
	key, end := sha256.Sum256(m.Own.Certificate().RawSubjectPublicKeyInfo), time.Now().Add(life)
	invitation := join.Invitation{Expires: end.UTC().Format(time.RFC3339), Server: m.Public.API, ServerKey: base64.StdEncoding.EncodeToString(key[:])}
	_, err = m.Pipeline.Run(ctx, pipeline.Request{User: user}, func(tx *pipeline.Tx) (err error) {
		// Invitations go one at a time, or two would get one network. A server has one gateway.
		if err := cmp.Or(tx.TakeTurn(secretTarget("")), tx.CatchUp()); err != nil {
			return err
		}
		if invitation.Name, err = m.nameFor(tx, asked.Name); err != nil {
			return err
		}
		invitation.Token = join.NewToken(invitation.Name, m.Authority.Raw())
		return m.invite(tx, newSecret(invitation.Name, invitation.Token, end), invitation.Name, asked.Labels)
	})
	return invitation, err
}

func (m *Members) invite(tx *pipeline.Tx, secret *corev1.Secret, name string, labels map[string]string) error {
	switch known, err := pipeline.Find[*corev1.Secret](tx, kinds.Secret, join.Namespace, secret.Name); {
	case err != nil:
		return err
	case known != nil && !isGuest(known):
		return apierrors.NewBadRequest(fmt.Sprintf("node %s is on the server: choose another name", name))
	case known != nil && len(labels) > 0:
		return apierrors.NewBadRequest(fmt.Sprintf("node %s exists: `kubectl label node %[1]s` changes its labels", name))
	case known != nil:
		known = known.DeepCopy()
		known.Data[join.DigestKey], known.Data[join.ExpiresKey] = secret.Data[join.DigestKey], secret.Data[join.ExpiresKey]
		_, err = tx.Update(secretTarget(name), known)
		return err
	}
	others, err := pipeline.All[*corev1.Secret](tx, kinds.Secret, metav1.NamespaceSystem)
	if err != nil {
		return err
	}
	free, err := freeNetwork(m.Public.Networks, others)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	secret.Data[join.NetworkKey] = []byte(free.String())
	// Its agent says what it runs on.
	return register(tx, name, secret, labels, "")
}

func isGuest(secret *corev1.Secret) bool {
	return secret.Type == join.SecretType && len(secret.Data[join.NetworkKey]) > 0
}

// freeNetwork returns the first /24 of a range that none of the Secrets has.
func freeNetwork(within netip.Prefix, secrets []*corev1.Secret) (netip.Prefix, error) {
	if within.Overlaps(network.Pods) || within.Overlaps(network.Services) {
		return within, fmt.Errorf("%s, %s, overlaps the range of the pods or the Services: set it to another", network.HostsSetting, within)
	}
	first := within.Addr().As4()
	for i := range 1 << (network.NodeBits - within.Bits()) {
		free := netip.PrefixFrom(netip.AddrFrom4([4]byte{first[0], first[1] + byte(i>>8), first[2] + byte(i), 0}), network.NodeBits)
		if !slices.ContainsFunc(secrets, func(s *corev1.Secret) bool { return isGuest(s) && string(s.Data[join.NetworkKey]) == free.String() }) {
			return free, nil
		}
	}
	return within, fmt.Errorf("%s, %s, has no /24 left for another host: set it to a larger range", network.HostsSetting, within)
}
