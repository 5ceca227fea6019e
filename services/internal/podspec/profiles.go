package podspec

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// Seccomp and AppArmor profiles were annotations before they were fields. Both forms are taken.
const (
	podSeccompKey   = "seccomp.security.alpha.kubernetes.io/pod"
	seccompPrefix   = "container.seccomp.security.alpha.kubernetes.io/"
	appArmorPrefix  = "container.apparmor.security.beta.kubernetes.io/"
	localhostPrefix = "localhost/"

	maxAppArmorName = 4095
)

// profile is what the two kinds of profile have in common.
type profile struct{ kind, localhost string }

// parseProfile reads an annotation. The kind is empty if the value means nothing.
func parseProfile(annotation string) profile {
	if name, found := strings.CutPrefix(annotation, localhostPrefix); found {
		return profile{"Localhost", name}
	}
	return profile{kind: map[string]string{"unconfined": "Unconfined", "runtime/default": "RuntimeDefault"}[annotation]}
}

func parseSeccomp(annotation string) profile {
	if annotation == "docker/default" {
		return profile{kind: "RuntimeDefault"}
	}
	return parseProfile(annotation)
}

func validateSeccomp(at check.Field, p *corev1.SeccompProfile) {
	if p == nil {
		return
	}
	check.RequiredOneOf(at.Child("type"), &p.Type,
		corev1.SeccompProfileTypeLocalhost, corev1.SeccompProfileTypeRuntimeDefault, corev1.SeccompProfileTypeUnconfined)
	switch at, isLocal := at.Child("localhostProfile"), p.Type == corev1.SeccompProfileTypeLocalhost; {
	case isLocal && p.LocalhostProfile == nil:
		at.Required("the type Localhost needs a profile")
	case isLocal:
		at.Format(*p.LocalhostProfile, descending)
	case p.LocalhostProfile != nil:
		at.Invalid(*p.LocalhostProfile, "is only for the type Localhost")
	}
}

func validateAppArmor(at check.Field, p *corev1.AppArmorProfile) {
	if p == nil || !at.Passes(func() {
		check.RequiredOneOf(at.Child("type"), &p.Type,
			corev1.AppArmorProfileTypeLocalhost, corev1.AppArmorProfileTypeRuntimeDefault, corev1.AppArmorProfileTypeUnconfined)
	}) {
		return
	}
	at, name := at.Child("localhostProfile"), ptr.Deref(p.LocalhostProfile, "")
	switch {
	case p.Type != corev1.AppArmorProfileTypeLocalhost:
		if p.LocalhostProfile != nil {
			at.Invalid(name, "is only for the type Localhost")
		}
	case !at.Present(name):
	case name != strings.TrimSpace(name):
		at.Invalid(name, "must not begin or end with white space")
	case len(name) > maxAppArmorName:
		at.TooLong(maxAppArmorName)
	}
}

func validateProfileAnnotation(at check.Field, key, value string, spec *corev1.PodSpec) {
	if key == podSeccompKey || strings.HasPrefix(key, seccompPrefix) {
		p := parseSeccomp(value)
		if p.kind == "" {
			at.Child(key).Invalid(value, "must be runtime/default, unconfined or localhost/PROFILE")
		}
		at.Child(key).Format(p.localhost, descending)
	}
	if name, found := strings.CutPrefix(key, appArmorPrefix); found {
		if value != "" && parseProfile(value).kind == "" {
			at.Key(key).Invalid(value, "must be runtime/default, unconfined or localhost/PROFILE")
		}
		for _, c := range containers(spec) {
			if c.Name == name {
				return
			}
		}
		at.Key(key).Invalid(name, "the pod has no such container")
	}
}

func validateSeccompAgrees(at check.Field, annotations map[string]string, spec *corev1.PodSpec) {
	agree := func(at check.Field, key string, p *corev1.SeccompProfile) {
		if annotation, found := annotations[key]; found && p != nil {
			parseSeccomp(annotation).agree(at.Child("securityContext", "seccompProfile"), string(p.Type), p.LocalhostProfile)
		}
	}
	agree(at, podSeccompKey, podSecurityOf(spec).SeccompProfile)
	for place, c := range containers(spec) {
		agree(place.in(at), seccompPrefix+c.Name, securityOf(c).SeccompProfile)
	}
}

func validateAppArmorAgrees(at check.Field, annotations map[string]string, spec *corev1.PodSpec) {
	if isOS(spec, corev1.Windows) {
		return
	}
	for place, c := range containers(spec) {
		p := securityOf(c).AppArmorProfile
		if p == nil {
			p = podSecurityOf(spec).AppArmorProfile
		}
		if annotation, found := annotations[appArmorPrefix+c.Name]; found && p != nil {
			parseProfile(annotation).agree(place.in(at).Child("securityContext", "appArmorProfile"), string(p.Type), p.LocalhostProfile)
		}
	}
}

func (p profile) agree(at check.Field, kind string, localhost *string) {
	if p.kind != kind {
		at.Child("type").Forbidden("must agree with the annotation")
	} else if kind == "Localhost" && !ptr.Equal(localhost, &p.localhost) {
		at.Child("localhostProfile").Forbidden("must agree with the annotation")
	}
}

// adoptAppArmorAnnotations copies a profile that only an annotation names into its field.
func adoptAppArmorAnnotations(pod *corev1.Pod) {
	if isOS(&pod.Spec, corev1.Windows) {
		return
	}
	for _, c := range containers(&pod.Spec) {
		p := parseProfile(pod.Annotations[appArmorPrefix+c.Name])
		if p.kind == "" || securityOf(c).AppArmorProfile != nil {
			continue
		}
		adopted := &corev1.AppArmorProfile{Type: corev1.AppArmorProfileType(p.kind)}
		if adopted.Type == corev1.AppArmorProfileTypeLocalhost {
			adopted.LocalhostProfile = &p.localhost
		}
		shared := podSecurityOf(&pod.Spec).AppArmorProfile
		isShared := shared != nil && shared.Type == adopted.Type && ptr.Equal(shared.LocalhostProfile, adopted.LocalhostProfile)
		if !isShared && len(check.Object(func(at check.Field) { validateAppArmor(at, adopted) })) == 0 {
			fillPointer(&c.SecurityContext, corev1.SecurityContext{})
			c.SecurityContext.AppArmorProfile = adopted
		}
	}
}
