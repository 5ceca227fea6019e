package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
)

const group = "operator.example.com"

func addSites(scheme *runtime.Scheme) {
	current, old := schema.GroupVersion{Group: group, Version: "v1"}, schema.GroupVersion{Group: group, Version: "v1beta1"}
	scheme.AddKnownTypes(current, &Site{}, &SiteList{})
	scheme.AddKnownTypeWithName(old.WithKind("Site"), &BetaSite{})
	metav1.AddToGroupVersion(scheme, current)
}

// Site is a web server with a Service.
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   SiteSpec   `json:"spec"`
	Status SiteStatus `json:"status,omitzero"`
}

// SiteSpec is what its owner asks for.
type SiteSpec struct {
	Image    string `json:"image"`
	Replicas int32  `json:"replicas,omitempty"`
}

// SiteStatus is what the operator has seen.
type SiteStatus struct {
	Replicas   int32              `json:"replicas"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// DeepCopyObject implements runtime.Object.
func (s *Site) DeepCopyObject() runtime.Object {
	copied := *s
	copied.ObjectMeta, copied.Status.Conditions = *s.ObjectMeta.DeepCopy(), slices.Clone(s.Status.Conditions)
	return &copied
}

// Hub marks the version that the other converts to and from.
func (*Site) Hub() {}

// SiteList is a list of Sites.
type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Site `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *SiteList) DeepCopyObject() runtime.Object {
	copied := &SiteList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for _, site := range l.Items {
		copied.Items = append(copied.Items, *site.DeepCopyObject().(*Site))
	}
	return copied
}

// BetaSite is the earlier version of a Site, whose replicas were its size.
type BetaSite struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec struct {
		Image string `json:"image"`
		Size  int32  `json:"size,omitempty"`
	} `json:"spec"`
	Status SiteStatus `json:"status,omitzero"`
}

// DeepCopyObject implements runtime.Object.
func (s *BetaSite) DeepCopyObject() runtime.Object {
	copied := *s
	copied.ObjectMeta, copied.Status.Conditions = *s.ObjectMeta.DeepCopy(), slices.Clone(s.Status.Conditions)
	return &copied
}

// ConvertTo implements conversion.Convertible.
func (s *BetaSite) ConvertTo(hub conversion.Hub) error {
	site := hub.(*Site)
	site.ObjectMeta, site.Spec, site.Status = s.ObjectMeta, SiteSpec{Image: s.Spec.Image, Replicas: s.Spec.Size}, s.Status
	return nil
}

// ConvertFrom implements conversion.Convertible.
func (s *BetaSite) ConvertFrom(hub conversion.Hub) error {
	site := hub.(*Site)
	s.ObjectMeta, s.Spec.Image, s.Spec.Size, s.Status = site.ObjectMeta, site.Spec.Image, site.Spec.Replicas, site.Status
	return nil
}
