package kinds

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"wherry.dev/wherry/services/gateway/kinds/servicespec"
)

// Service gives a changing set of pods one name and one address.
var Service = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Service"),
	Plural:           "services",
	Subresources:     []string{"proxy"},
	ShortNames:       []string{"svc"},
	Categories:       []string{"all"},
	Namespaced:       true,
	CreateOnUpdate:   true,
	ReturnDeleted:    true,
	Columns: columns{
		nameColumn,
		text("Type", "How the Service is reached."),
		text("Cluster-IP", "The Service's address within the cluster."),
		text("External-IP", "The Service's addresses from outside."),
		text("Port(s)", "The ports, each with its node port if it has one."),
		ageColumn, selectorColumn,
	},
}, rules[corev1.Service]{
	list:     &corev1.ServiceList{},
	name:     apivalidation.NameIsDNSLabel,
	defaults: servicespec.Default,
	prepare:  servicespec.Prepare,
	validate: servicespec.Validate,
	parts: map[string]part[corev1.Service]{
		"status": {func(s, old *corev1.Service) { s.Spec = old.Spec }, servicespec.ValidateStatus},
	},
	allocate: servicespec.Allocate,
	claims:   servicespec.Claims,
	fields: func(s *corev1.Service) fields.Set {
		return fields.Set{"spec.clusterIP": s.Spec.ClusterIP, "spec.type": string(s.Spec.Type)}
	},
	cells: serviceCells,
})

func serviceCells(s *corev1.Service) []any {
	var ports []string
	for _, port := range s.Spec.Ports {
		if port.NodePort == 0 {
			ports = append(ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
		} else {
			ports = append(ports, fmt.Sprintf("%d:%d/%s", port.Port, port.NodePort, port.Protocol))
		}
	}
	return []any{
		s.Name, string(s.Spec.Type), cmp.Or(s.Spec.ClusterIP, none), externalAddresses(s), joined(ports, none),
		age(s), labels.FormatLabels(s.Spec.Selector),
	}
}

func externalAddresses(s *corev1.Service) string {
	switch s.Spec.Type {
	case corev1.ServiceTypeExternalName:
		return s.Spec.ExternalName
	case corev1.ServiceTypeLoadBalancer:
		balancers := sets.New[string]()
		for _, ingress := range s.Status.LoadBalancer.Ingress {
			balancers.Insert(cmp.Or(ingress.IP, ingress.Hostname))
		}
		return joined(slices.Concat(sets.List(balancers.Delete("")), s.Spec.ExternalIPs), "<pending>")
	}
	return joined(s.Spec.ExternalIPs, none)
}
