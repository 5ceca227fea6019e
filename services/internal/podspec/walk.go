package podspec

import (
	"iter"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// place is where in a spec a container stands.
type place struct {
	list  string
	index int
}

// The lists of containers.
const (
	initList      = "initContainers"
	mainList      = "containers"
	ephemeralList = "ephemeralContainers"
)

func (p place) in(spec check.Field) check.Field { return spec.Child(p.list).Index(p.index) }

// containers yields the main, the init and the ephemeral containers, in that order.
func containers(spec *corev1.PodSpec) iter.Seq2[place, *corev1.Container] {
	return func(yield func(place, *corev1.Container) bool) {
		for i := range spec.Containers {
			if !yield(place{mainList, i}, &spec.Containers[i]) {
				return
			}
		}
		for i := range spec.InitContainers {
			if !yield(place{initList, i}, &spec.InitContainers[i]) {
				return
			}
		}
		for i := range spec.EphemeralContainers {
			if !yield(place{ephemeralList, i}, (*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon)) {
				return
			}
		}
	}
}

// declaredContainers yields the containers that a pod starts with.
func declaredContainers(spec *corev1.PodSpec) iter.Seq2[place, *corev1.Container] {
	return containers(&corev1.PodSpec{Containers: spec.Containers, InitContainers: spec.InitContainers})
}

// IsSidecar reports whether an init container keeps running beside the main ones.
func IsSidecar(c *corev1.Container) bool {
	return ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// probes yields the probes that a container has, with the names of their fields.
func probes(c *corev1.Container) iter.Seq2[string, *corev1.Probe] {
	return present(map[string]*corev1.Probe{
		"livenessProbe": c.LivenessProbe, "readinessProbe": c.ReadinessProbe, "startupProbe": c.StartupProbe,
	})
}

// hooks yields the lifecycle hooks that a container has, with the names of their fields.
func hooks(c *corev1.Container) iter.Seq2[string, *corev1.LifecycleHandler] {
	lifecycle := ptr.Deref(c.Lifecycle, corev1.Lifecycle{})
	return present(map[string]*corev1.LifecycleHandler{"postStart": lifecycle.PostStart, "preStop": lifecycle.PreStop})
}

func present[V any](fields map[string]*V) iter.Seq2[string, *V] {
	maps.DeleteFunc(fields, func(_ string, value *V) bool { return value == nil })
	return check.Sorted(fields)
}

// choice checks fields of which only one may be set.
type choice struct {
	at     check.Field
	chosen string
}

// option validates a field if it is the first to be set, and refuses it if it is a later one.
func option[V any](c *choice, name string, value *V, validate func(check.Field, *V)) {
	switch {
	case value == nil:
	case c.chosen != "":
		c.at.Child(name).Forbidden("cannot be set together with " + c.chosen)
	default:
		c.chosen = name
		validate(c.at.Child(name), value)
	}
}

// cephName follows Kubernetes, which spells the field differently when it is one source too many.
func (c *choice) cephName() string {
	if c.chosen != "" {
		return "cephFS"
	}
	return "cephfs"
}
