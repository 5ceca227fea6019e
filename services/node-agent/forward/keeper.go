package forward

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/ingresses"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/volumes"
)

const (
	// portRetry is how often a port that could not be opened is tried again. Nothing announces
	// that another program has let go of it.
	portRetry   = 10 * time.Second
	passRetry   = time.Second
	openTimeout = 30 * time.Second
)

// Keeper runs the forwarders, and records on its Node which ports are open.
type Keeper struct {
	Node string
	// Host is the host's address on which ports are opened.
	Host netip.Addr
	// Public, if it is valid, is shown for a Host that means every address.
	Public  netip.Addr
	Ingress IngressPorts
	Holder  docker.Holder
	Targets volumes.Folder
	Driver  *docker.Driver
	Gateway *client.Client
	// Services follows the ports' view. Notice must hear of every change to it.
	Services *cache.Cache
	// Stored is called whenever the Node has been told the truth.
	Stored func()

	changed  service.Signal
	failures map[docker.Forwarder]failure

	mu    sync.Mutex
	cause cache.Stamp
}

type failure struct {
	problem string
	at      time.Time
}

// Notice has the ports looked at again if changes concern them.
func (k *Keeper) Notice(_ *cache.State, changes []cache.Change) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, change := range changes {
		before, after, isService := cache.Services.Sides(change)
		exposed := slices.ContainsFunc([]*corev1.Service{before, after}, func(s *corev1.Service) bool {
			return s != nil && (s.Spec.Type == corev1.ServiceTypeLoadBalancer || s.Spec.Type == corev1.ServiceTypeNodePort)
		})
		if exposed || change.Resource == cache.Pods.Resource || change.Resource == cache.Ingresses.Resource {
			k.cause = cache.Newest(k.cause, change.Stamp)
		}
		if exposed || !isService {
			k.changed.Raise()
		}
	}
}

// Doubt has the forwarders looked at again.
func (k *Keeper) Doubt() { k.changed.Raise() }

// Run returns when ctx ends, and leaves the ports open.
func (k *Keeper) Run(ctx context.Context) error {
	if err := os.MkdirAll(k.Targets.Here, 0o755); err != nil {
		return err
	}
	if err := k.Services.Reach(ctx, 1); err != nil {
		return err
	}
	k.failures = map[docker.Forwarder]failure{}
	for {
		changed := k.changed.Next()
		var again <-chan time.Time
		if err := k.pass(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot keep the host's ports; trying again", "error", err)
			again = time.After(passRetry)
		} else if len(k.failures) > 0 {
			again = time.After(portRetry)
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return nil
		}
	}
}

func (k *Keeper) pass(ctx context.Context) error {
	found, err := k.Driver.Forwarders(ctx)
	if err != nil {
		return err
	}
	open := map[docker.Forwarder]bool{}
	for _, f := range found {
		open[f.Forwarder] = f.Running
	}
	var claims []claim
	var nodes []*corev1.Node
	var own *corev1.Node
	var cause cache.Stamp
	k.Services.Read(func(s *cache.State) {
		own, _ = cache.Nodes.Get(s, "", k.Node)
		// A forwarder reaches only the nodes of its own host.
		nodes = slices.DeleteFunc(cache.Nodes.All(s), func(node *corev1.Node) bool { return hosts.Apart(own, node) })
		pods := slices.DeleteFunc(cache.Pods.All(s), func(pod *corev1.Pod) bool {
			node, _ := cache.Nodes.Get(s, "", pod.Spec.NodeName)
			return hosts.Apart(own, node)
		})
		claims = claimsOf(append(wishesOf(cache.Services.All(s), pods), k.Ingress.wishes(ingresses.ServedIn(s))...), k.Host, open)
		k.mu.Lock()
		defer k.mu.Unlock()
		cause = k.cause
	})
	wanted := map[docker.Forwarder]bool{}
	for i, c := range claims {
		if k.Host.IsUnspecified() && k.Public.IsValid() {
			claims[i].Address = k.Public.String()
		}
		if c.Problem == "" {
			wanted[c.forwarder] = true
			err = errors.Join(err, k.aim(c, c.relays(nodes, k.Holder.Address)))
		}
	}
	for _, f := range found {
		if !f.Running || !wanted[f.Forwarder] {
			err = errors.Join(err, k.Driver.Remove(ctx, f.ID))
		}
	}
	if err != nil {
		return err
	}
	if err := k.sweep(claims); err != nil {
		slog.Warn("cannot remove the files of closed ports", "error", err)
	}
	maps.DeleteFunc(k.failures, func(f docker.Forwarder, last failure) bool { return !wanted[f] || time.Since(last.at) >= portRetry })
	k.openAll(ctx, claims, open)
	if own == nil {
		return nil // Its registration will be noticed.
	}
	return k.report(ctx, own, claims, cause)
}

// openAll starts the missing forwarders side by side, and gives a Problem to those that fail.
func (k *Keeper) openAll(ctx context.Context, claims []claim, open map[docker.Forwarder]bool) {
	var starts sync.WaitGroup
	var tried []*claim
	for i := range claims {
		c := &claims[i]
		if c.Problem != "" || open[c.forwarder] {
			continue
		}
		if c.Problem = k.failures[c.forwarder].problem; c.Problem == "" {
			tried = append(tried, c)
			starts.Go(func() { c.Problem = k.open(ctx, *c) })
		}
	}
	starts.Wait()
	for _, c := range tried {
		if c.Problem != "" {
			k.failures[c.forwarder] = failure{c.Problem, time.Now()}
			slog.Warn(c.Problem, "for", c.holder())
		} else {
			slog.Info("opened "+c.String(), "for", c.holder())
		}
	}
}

func (k *Keeper) open(ctx context.Context, c claim) (problem string) {
	bounded, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	id, err := k.Driver.RunForwarder(bounded, c.forwarder, k.Holder.Network, k.Targets.Join(c.name()).OnHost)
	if err == nil {
		if err = k.Driver.AwaitListening(bounded, id); err != nil {
			err = errors.Join(err, k.Driver.Remove(ctx, id))
		}
	}
	switch {
	case errors.Is(err, docker.ErrPortTaken):
		return fmt.Sprintf("%s is taken: stop the program that listens there, or %s.", c, c.remedy())
	case err != nil:
		return fmt.Sprintf("%s cannot be opened (%v).", c, err)
	}
	return ""
}

func (k *Keeper) report(ctx context.Context, own *corev1.Node, claims []claim, cause cache.Stamp) error {
	if value := hostports.Format(reports(claims)); own.Annotations[hostports.Annotation] != value {
		patch, err := json.Marshal(map[string]map[string]map[string]string{"metadata": {"annotations": {hostports.Annotation: value}}})
		if err != nil {
			return err
		}
		if _, err := k.Gateway.Do(ctx, client.Patch(cache.RefOf(own), patch).Because(cause)); err != nil {
			return fmt.Errorf("recording the ports on the Node: %w", err)
		}
	}
	k.Stored()
	return nil
}
