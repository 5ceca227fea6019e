package why

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/progress"
	"wherry.dev/wherry/services/gateway/why/rules"
)

// takeFronts takes the Services that lead to a workload, or were meant to, and the Ingresses before them.
func (q *inquiry) takeFronts(workload *entry) {
	state, ok := progress.Of(q.decode(workload))
	if !ok {
		return
	}
	namespace, asked := workload.namespace, q.Applied.IsZero()
	var all, own []string
	for _, service := range shelf[*corev1.Service](q.library, kinds.Service, namespace).Items {
		if all = append(all, service.Name); rules.Selects(service, state.Template.Labels) || asked && q.meantFor(service, workload) {
			own = append(own, service.Name)
			q.takeInPassing(q.find(kinds.Service, namespace, service.Name))
		}
	}
	if !q.listable(kinds.Service, namespace) {
		note(&q.unchecked, "the Services in front of it, which you may not list.")
	}
	if len(own) == 0 || !asked {
		return
	}
	for _, kind := range []*kinds.Kind{kinds.Ingress, kinds.NetworkPolicy} {
		if !q.listable(kind, namespace) {
			note(&q.unchecked, "the namespace's %s, which you may not list.", kind.Plural)
		}
	}
	for _, ingress := range shelf[*networkingv1.Ingress](q.library, kinds.Ingress, namespace).Items {
		if slices.ContainsFunc(rules.Routes(ingress), func(route rules.Route) bool { return slices.Contains(own, route.Leads(all)) }) {
			q.takeInPassing(q.find(kinds.Ingress, namespace, ingress.Name))
		}
	}
}

func (q *inquiry) meantFor(service *corev1.Service, workload *entry) bool {
	peers := q.peers(service.Namespace)
	if len(service.Spec.Selector) == 0 || slices.ContainsFunc(peers.Items, func(peer rules.Peer) bool { return rules.Selects(service, peer.Labels) }) {
		return false
	}
	meant, _, near := rules.Meant(service, peers.Items)
	return near && meant.Ref == q.top(workload).ref()
}

func (e *entry) ref() string { return strings.ToLower(e.kind.Kind) + "/" + e.name }

// peers returns the labels that a namespace's pods have, or will have.
func (q *inquiry) peers(namespace string) rules.Shelf[rules.Peer] {
	e := q.evidenceOf(namespace)
	if e.Peers.Items != nil {
		return e.Peers
	}
	e.Peers = rules.Shelf[rules.Peer]{Items: []rules.Peer{}, Whole: q.listable(kinds.Pod, namespace)}
	for _, maker := range q.topMakers(namespace) {
		if state, _ := progress.Of(q.decode(maker)); q.readable(maker) {
			e.Peers.Items = append(e.Peers.Items, rules.Peer{Ref: maker.ref(), Labels: state.Template.Labels})
		}
	}
	for _, pod := range q.all(kinds.Pod, namespace) {
		if top := q.top(pod); q.readable(pod) {
			e.Peers.Items = append(e.Peers.Items, rules.Peer{Ref: pod.ref(), Labels: labels.Set(q.meta(pod).Labels), Owned: top != pod && q.readable(top)})
		}
	}
	return e.Peers
}
