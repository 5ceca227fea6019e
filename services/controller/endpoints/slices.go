package endpoints

import (
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

const sliceSize = 100

// publication is what one manager's slices of one Service should say.
type publication struct {
	state   *cache.State
	service cache.Ref
	manager string
	// owner is nil if there should be no slices.
	owner  cache.Object
	labels labels.Set
	groups groups
}

var slicesOf = cache.NewIndex(cache.EndpointSlices, func(slice *discoveryv1.EndpointSlice) []string {
	return []string{labelKey(slice.Namespace, slice.Labels[discoveryv1.LabelManagedBy], slice.Labels[discoveryv1.LabelServiceName])}
})

func (p publication) writes() (writes []client.Write) {
	stored := slices.DeleteFunc(slicesOf.Lookup(p.state, labelKey(p.service.Namespace, p.manager, p.service.Name)),
		func(slice *discoveryv1.EndpointSlice) bool { return slice.DeletionTimestamp != nil })
	packed := pack(stored, p.groups)

	// A Service without pods has one empty slice, to tell it from one not yet looked at.
	var placeholder *discoveryv1.EndpointSlice
	if p.manager == selectorManager && p.owner != nil && len(p.groups) == 0 {
		if len(packed) == 0 {
			packed = append(packed, &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv4})
		}
		placeholder = packed[0]
		placeholder.Ports = nil
	}

	var namer *ownership.Namer
	if p.owner != nil {
		namer = ownership.NewNamer(p.state, p.owner, cache.EndpointSlices.Resource)
	}
	for i, slice := range packed {
		if len(slice.Endpoints) == 0 && slice != placeholder {
			writes = append(writes, ownership.Delete(slice))
			continue
		}
		slice.Labels = labels.Merge(p.labels, labels.Set{discoveryv1.LabelServiceName: p.service.Name, discoveryv1.LabelManagedBy: p.manager})
		if p.owner.GetDeletionTimestamp() == nil {
			slice.OwnerReferences = []metav1.OwnerReference{ownership.Reference(p.owner)}
		}
		if i >= len(stored) {
			slice.Namespace = p.service.Namespace
			slice.GenerateName, slice.Name = namer.Next()
			writes = append(writes, client.Create(slice).Because(p.cause(nil, slice.Endpoints)))
		} else if !equality.Semantic.DeepEqual(stored[i], slice) {
			writes = append(writes, client.Update(slice).Because(p.cause(stored[i].Endpoints, slice.Endpoints)))
		}
	}
	return writes
}

// pack returns copies of the stored slices, followed by any new ones, that hold the wanted
// endpoints. An endpoint stays in its slice, so that one pod's change rewrites one slice.
func pack(stored []*discoveryv1.EndpointSlice, wanted groups) (packed []*discoveryv1.EndpointSlice) {
	unplaced := map[string]map[string]discoveryv1.Endpoint{}
	for key, g := range wanted {
		unplaced[key] = maps.Clone(g.members)
	}
	for _, old := range stored {
		slice := &discoveryv1.EndpointSlice{TypeMeta: old.TypeMeta, ObjectMeta: *old.ObjectMeta.DeepCopy(), AddressType: old.AddressType, Ports: old.Ports}
		members := unplaced[shape(old.AddressType, old.Ports)]
		for _, endpoint := range old.Endpoints {
			id := identity(endpoint)
			if current, ok := members[id]; ok && len(slice.Endpoints) < sliceSize {
				slice.Endpoints = append(slice.Endpoints, current)
				delete(members, id)
			}
		}
		packed = append(packed, slice)
	}

	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		g, rest := wanted[key], inKeyOrder(unplaced[key])
		for i := 0; len(rest) > 0; i++ {
			if i == len(packed) {
				packed = append(packed, &discoveryv1.EndpointSlice{AddressType: g.addressType})
			}
			slice := packed[i]
			if len(slice.Endpoints) == 0 && slice.AddressType == g.addressType {
				slice.Ports = g.ports
			}
			if shape(slice.AddressType, slice.Ports) == key {
				n := min(len(rest), sliceSize-len(slice.Endpoints))
				slice.Endpoints, rest = append(slice.Endpoints, rest[:n]...), rest[n:]
			}
		}
	}
	return packed
}

// cause returns the change to a pod that a slice is rewritten for, or the zero Stamp to leave the
// choice to the loop. The loop alone would blame the Service whenever it is younger than its
// Deployment, and cut the way from an apply to its endpoints.
func (p publication) cause(before, after []discoveryv1.Endpoint) (cause cache.Stamp) {
	if p.manager != selectorManager {
		return cause
	}
	listed := map[string]discoveryv1.Endpoint{}
	for _, endpoint := range before {
		listed[identity(endpoint)] = endpoint
	}
	blame := func(endpoint discoveryv1.Endpoint) {
		if endpoint.TargetRef != nil {
			cause = cache.Newest(cause, p.state.Stamp(cache.Pods.Ref(p.service.Namespace, endpoint.TargetRef.Name)))
		}
	}
	for _, endpoint := range after {
		id := identity(endpoint)
		if !equality.Semantic.DeepEqual(listed[id], endpoint) {
			blame(endpoint)
		}
		delete(listed, id)
	}
	for _, endpoint := range listed {
		blame(endpoint)
	}
	if edit := p.state.Stamp(p.service); edit.Revision > cause.Revision && edit.Origin > cause.Origin {
		return cache.Stamp{}
	}
	return cause
}
