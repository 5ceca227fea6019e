// Package node keeps the agent's Node, and the Lease that shows it to be alive.
package node

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/warden"
)

const (
	renewPeriod   = 10 * time.Second
	leaseDuration = 40
	retryPause    = 500 * time.Millisecond
)

// EventSource is who a node's Events are from. Tools select them by Kubernetes' name for an agent.
func EventSource(name string) corev1.EventSource {
	return corev1.EventSource{Component: "kubelet", Host: name}
}

// Keeper registers a node, and keeps its status true.
type Keeper struct {
	Name string
	// Public is the host's address, if other machines reach it.
	Address, Public netip.Addr
	Machine         docker.Machine
	// Engine is the same for all the nodes that share a Docker engine.
	Engine  string
	Warden  *warden.Warden
	Driver  *docker.Driver
	Gateway *client.Client
	View    *cache.Cache
	// Stored is called whenever the Node is seen to be as it should be.
	Stored func()
}

// Run returns when ctx ends.
func (k Keeper) Run(ctx context.Context) error {
	if err := k.View.Reach(ctx, 1); err != nil {
		return err
	}
	var images gallery
	go k.Driver.WatchImages(ctx, images.hang)
	var renewed time.Time
	measured := vitals{capacity: k.Warden.Capacity}
	for ctx.Err() == nil {
		advanced, pressed, restocked := k.View.Advanced(), k.Warden.Changed.Next(), images.changed.Next()
		due := time.Since(renewed) >= renewPeriod
		if due {
			measured.engine = k.Driver.Ping(ctx)
		}
		measured.pressures, measured.images = k.Warden.Pressures(), images.list.Load()
		stored, err := k.sync(ctx, measured)
		if err == nil && due {
			if err = k.renew(ctx, stored); err == nil {
				renewed = time.Now()
			}
		}
		if err != nil {
			if service.Pause(ctx, retryPause) {
				slog.Warn("cannot report the node; trying again", "error", err)
			}
			continue
		}
		k.Stored()
		select {
		case <-advanced:
		case <-pressed:
		case <-restocked:
		case <-time.After(time.Until(renewed.Add(renewPeriod))):
		case <-ctx.Done():
		}
	}
	return nil
}

// sync writes the Node until the view shows it as it should be, and returns it.
func (k Keeper) sync(ctx context.Context, measured vitals) (*corev1.Node, error) {
	for {
		var stored *corev1.Node
		k.View.Read(func(s *cache.State) { stored, _ = cache.Nodes.Get(s, "", k.Name) })
		writes := k.plan(stored, measured, time.Now())
		if len(writes) == 0 {
			return stored, nil
		}
		revision, err := k.Gateway.Do(ctx, writes...)
		if err != nil && !client.IsStale(err) {
			return nil, err
		}
		if err := k.View.Reach(ctx, revision); err != nil {
			return nil, err
		}
	}
}

func (k Keeper) renew(ctx context.Context, node *corev1.Node) error {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: corev1.NamespaceNodeLease, Name: k.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: k.Name, UID: node.UID}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &k.Name, LeaseDurationSeconds: new(int32(leaseDuration)), RenewTime: new(metav1.NowMicro())},
	}
	_, err := k.Gateway.Do(ctx, client.Update(lease))
	if apierrors.IsNotFound(err) {
		_, err = k.Gateway.Do(ctx, client.Create(lease))
	}
	return err
}
