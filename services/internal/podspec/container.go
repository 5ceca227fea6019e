package podspec

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
)

// scope is what a container can refer to.
type scope struct {
	spec    *corev1.PodSpec
	volumes map[string]corev1.VolumeSource
	claims  map[string]bool
}

func (s scope) validateContainers(at check.Field) {
	at.Child(mainList).NotEmpty(len(s.spec.Containers))
	names, hostPorts := check.Unique[string]{}, check.Unique[string]{}
	for place, c := range containers(s.spec) {
		at := place.in(at)
		s.validateContainer(at, c)
		if c.Name != "" || place.list == mainList || names[""] {
			names.Add(at.Child("name"), c.Name)
		}
		switch place.list {
		case mainList:
			validateRestartRules(at, c)
			s.validateProbesAndHooks(at, c)
			validateHostPorts(at, c, hostPorts)
		case initList:
			s.validateInitContainer(at, c)
		case ephemeralList:
			s.validateEphemeralContainer(at, c, s.spec.EphemeralContainers[place.index].TargetContainerName)
		}
	}
}

func (s scope) validateContainer(at check.Field, c *corev1.Container) {
	at.Child("name").Needs(c.Name, validation.IsDNS1123Label)
	at.Child("image").Present(c.Image)
	validatePullPolicy(at.Child("imagePullPolicy"), c.ImagePullPolicy)
	check.RequiredOneOf(at.Child("terminationMessagePolicy"), &c.TerminationMessagePolicy,
		corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	validatePorts(at.Child("ports"), c.Ports)
	s.validateEnv(at.Child("env"), c.Env)
	validateEnvFrom(at.Child("envFrom"), c.EnvFrom)
	s.validateMounts(at.Child("volumeMounts"), c)
	s.validateDevices(at.Child("volumeDevices"), c)
	validateRequirements(at.Child("resources"), c.Resources, ValidateContainerResourceName)
	s.validateClaimUses(at.Child("resources", "claims"), c.Resources.Claims)
	s.validateResizePolicy(at.Child("resizePolicy"), c.ResizePolicy)
	if c.SecurityContext != nil {
		s.validateContainerSecurity(at.Child("securityContext"), c.SecurityContext)
	}
}

func (s scope) validateInitContainer(at check.Field, c *corev1.Container) {
	if c.RestartPolicy != nil {
		validateRestartRules(at, c)
	} else if len(c.RestartPolicyRules) > 0 {
		at.Child("restartPolicy").Required(rulesNeedPolicy)
	}
	// Init containers run one at a time, so they may share a host port.
	validateHostPorts(at, c, check.Unique[string]{})
	if IsSidecar(c) {
		s.validateProbesAndHooks(at, c)
		return
	}
	const reason = "is only for an init container whose restartPolicy is Always"
	for name := range probes(c) {
		at.Child(name).Forbidden(reason)
	}
	if c.Lifecycle != nil {
		at.Child("lifecycle").Forbidden(reason)
	}
	for i, policy := range c.ResizePolicy {
		if policy.RestartPolicy == corev1.RestartContainer {
			at.Child("resizePolicy").Index(i).Child("restartPolicy").Invalid(policy.RestartPolicy, reason)
		}
	}
}

func (s scope) validateEphemeralContainer(at check.Field, c *corev1.Container, target string) {
	found := target == ""
	for _, other := range declaredContainers(s.spec) {
		found = found || other.Name == target
	}
	if !found {
		at.Child("targetContainerName").NotFound(target)
	}
	const reason = "cannot be set for an ephemeral container"
	for name := range probes(c) {
		at.Child(name).Forbidden(reason)
	}
	at.Forbid(reason, map[string]bool{
		"ports":              len(c.Ports) > 0,
		"resources":          len(c.Resources.Limits)+len(c.Resources.Requests)+len(c.Resources.Claims) > 0,
		"resizePolicy":       len(c.ResizePolicy) > 0,
		"restartPolicy":      c.RestartPolicy != nil,
		"restartPolicyRules": len(c.RestartPolicyRules) > 0,
		"lifecycle":          c.Lifecycle != nil,
	})

	for i, mount := range c.VolumeMounts {
		at.Child("volumeMounts").Index(i).Forbid(reason, map[string]bool{
			"subPath": mount.SubPath != "", "subPathExpr": mount.SubPathExpr != "",
		})
	}
}

func validatePullPolicy(at check.Field, policy corev1.PullPolicy) {
	check.RequiredOneOf(at, &policy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
}

func validatePorts(at check.Field, ports []corev1.ContainerPort) {
	names := check.Unique[string]{}
	for i, port := range ports {
		at := at.Index(i)
		if port.Name != "" && at.Passes(func() { at.Child("name").Format(port.Name, validation.IsValidPortName) }) {
			names.Add(at.Child("name"), port.Name)
		}
		if port.ContainerPort == 0 {
			at.Child("containerPort").Required("")
		} else {
			at.Child("containerPort").Port(port.ContainerPort)
		}
		if port.HostPort != 0 {
			at.Child("hostPort").Port(port.HostPort)
		}
		at.Child("protocol").Protocol(port.Protocol)
	}
}

func validateHostPorts(at check.Field, c *corev1.Container, used check.Unique[string]) {
	for i, port := range c.Ports {
		if port.HostPort != 0 {
			used.Add(at.Child("ports").Index(i).Child("hostPort"), fmt.Sprintf("%s/%s/%d", port.Protocol, port.HostIP, port.HostPort))
		}
	}
}
