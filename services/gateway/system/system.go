// Package system keeps the objects that every cluster has: its first namespaces, priorities and
// roles, its StorageClass and IngressClass, its range of Services, and the Service through which pods find the API.
package system

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/service"
)

const (
	apiName  = "kubernetes"
	portName = "https"
	// restoreEvery is how soon an object that somebody has deleted is back.
	restoreEvery = 10 * time.Second
)

// Keeper makes the objects that are missing, and leaves people's changes to them alone.
type Keeper struct {
	Pipeline *pipeline.Pipeline
	// Port is where the gateway serves HTTPS.
	Port int32

	address atomic.Pointer[netip.Addr]
	moved   service.Signal
}

// ReachedAt tells the keeper an address at which nodes, and so pods, reach this gateway.
func (k *Keeper) ReachedAt(address netip.Addr) {
	// Even a known address is news: the proxy may come from a replica that was the endpoint and has gone.
	if address.Is4() && !address.IsLoopback() {
		k.address.Store(&address)
		k.moved.Raise()
	}
}

// Ensure makes all but the endpoints, which need an address.
func (k *Keeper) Ensure(ctx context.Context) error { return k.put(ctx, false, k.fixtures()...) }

// Keys returns where the objects that Ensure makes are stored.
func Keys() (keys []string) {
	for _, f := range new(Keeper).fixtures() {
		keys = append(keys, replica.Key(f.kind.Resource(), f.object.GetNamespace(), f.object.GetName()))
	}
	return keys
}

func (k *Keeper) fixtures() []fixture {
	var objects []fixture
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
		objects = append(objects, fixture{kinds.Namespace, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}})
	}
	for _, name := range slices.Sorted(maps.Keys(kinds.SystemPriorities)) {
		objects = append(objects, fixture{kinds.PriorityClass, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: kinds.SystemPriorities[name]}})
	}
	return slices.Concat(objects, roles(), []fixture{k.service(), serviceRange(), storageClass(), ingressClass()})
}

// Run keeps the objects there until ctx ends. The gateway that was reached last is the endpoint.
func (k *Keeper) Run(ctx context.Context) {
	var resources []string
	for _, f := range append(k.fixtures(), k.endpoints("")...) {
		resources = append(resources, f.kind.Resource())
	}
	var advertised *netip.Addr
	// tended is a revision at which all was well, or 0.
	for tended := int64(0); ; {
		moved, address := k.moved.Next(), k.address.Load()
		if last := k.Pipeline.Replica.LastChange(resources...); last > tended || address != advertised {
			if err := k.tend(ctx, address, address != advertised); err == nil {
				tended, advertised = last, address
			} else if ctx.Err() == nil {
				slog.Warn("could not look after the cluster's own objects", "error", err)
			}
		}
		select {
		case <-moved:
		case <-time.After(restoreEvery):
		case <-ctx.Done():
			return
		}
	}
}

func (k *Keeper) tend(ctx context.Context, address *netip.Addr, moved bool) error {
	if err := k.Ensure(ctx); err != nil || address == nil {
		return err
	}
	return k.put(ctx, moved, k.endpoints(address.String())...)
}

type fixture struct {
	kind   *kinds.Kind
	object kinds.Object
}

func (k *Keeper) put(ctx context.Context, replace bool, fixtures ...fixture) error {
	_, err := k.Pipeline.Run(ctx, pipeline.Request{User: auth.Gateway, Reaction: true}, func(tx *pipeline.Tx) error {
		for _, f := range fixtures {
			f.object.GetObjectKind().SetGroupVersionKind(f.kind.GroupVersionKind)
			target := pipeline.Target{Kind: f.kind, Namespace: f.object.GetNamespace(), Name: f.object.GetName(), Manager: auth.GatewayManager}
			existing, err := tx.Get(target)
			if err == nil && existing == nil {
				err = create(tx, target, f.object)
			} else if err == nil && replace {
				_, err = tx.Update(target, f.object)
			}
			if err != nil {
				return fmt.Errorf("making %s: %w", f.kind.Ref(target.Name), err)
			}
		}
		return nil
	})
	return err
}

func labelled(labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: apiName, Labels: labels}
}

func (k *Keeper) service() fixture {
	return fixture{kinds.Service, &corev1.Service{
		ObjectMeta: labelled(map[string]string{"component": "apiserver", "provider": "kubernetes"}),
		Spec: corev1.ServiceSpec{
			ClusterIP: network.API.String(),
			Ports:     []corev1.ServicePort{{Name: portName, Port: 443, TargetPort: intstr.FromInt32(k.Port)}},
		},
	}}
}

func serviceRange() fixture {
	return fixture{kinds.ServiceCIDR, &networkingv1.ServiceCIDR{
		ObjectMeta: metav1.ObjectMeta{Name: apiName},
		Spec:       networkingv1.ServiceCIDRSpec{CIDRs: []string{network.Services.String()}},
	}}
}

func (k *Keeper) endpoints(address string) []fixture {
	return []fixture{
		{kinds.Endpoints, &corev1.Endpoints{
			ObjectMeta: labelled(map[string]string{discoveryv1.LabelSkipMirror: "true"}),
			Subsets: []corev1.EndpointSubset{{
				Addresses: []corev1.EndpointAddress{{IP: address}},
				Ports:     []corev1.EndpointPort{{Name: portName, Port: k.Port}},
			}},
		}},
		{kinds.EndpointSlice, &discoveryv1.EndpointSlice{
			ObjectMeta:  labelled(map[string]string{discoveryv1.LabelServiceName: apiName}),
			AddressType: discoveryv1.AddressTypeIPv4,
			Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
			Ports:       []discoveryv1.EndpointPort{{Name: new(portName), Port: &k.Port}},
		}},
	}
}
