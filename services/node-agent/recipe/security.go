package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/engine"
)

// Sysctls returns the kernel settings of a pod's namespaces.
func Sysctls(pod *corev1.Pod) map[string]string {
	settings := map[string]string{}
	for _, sysctl := range podContext(pod).Sysctls {
		settings[strings.ReplaceAll(sysctl.Name, "/", ".")] = sysctl.Value
	}
	return settings
}

// FSGroup returns the group that owns a pod's volumes, if it names one.
func FSGroup(pod *corev1.Pod) *int64 { return podContext(pod).FSGroup }

func podContext(pod *corev1.Pod) corev1.PodSecurityContext {
	return ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
}

// contextOf returns a container's security context, with what it inherits from its pod.
func contextOf(pod *corev1.Pod, c corev1.Container) corev1.SecurityContext {
	own, shared := ptr.Deref(c.SecurityContext, corev1.SecurityContext{}), podContext(pod)
	own.RunAsUser, own.RunAsGroup = cmp.Or(own.RunAsUser, shared.RunAsUser), cmp.Or(own.RunAsGroup, shared.RunAsGroup)
	own.RunAsNonRoot, own.SELinuxOptions = cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot), cmp.Or(own.SELinuxOptions, shared.SELinuxOptions)
	own.SeccompProfile = cmp.Or(own.SeccompProfile, shared.SeccompProfile, &corev1.SeccompProfile{})
	own.AppArmorProfile = cmp.Or(own.AppArmorProfile, shared.AppArmorProfile, &corev1.AppArmorProfile{})
	return own
}

// soleUser returns the runAsUser of a pod's own containers, if they all have the same.
func soleUser(pod *corev1.Pod) (user *int64) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		own := contextOf(pod, c).RunAsUser
		if own == nil || user != nil && *own != *user {
			return nil
		}
		user = own
	}
	return user
}

func securityOf(pod *corev1.Pod, c corev1.Container, image engine.Image) (engine.Security, error) {
	asked := contextOf(pod, c)
	security := engine.Security{
		Privileged: ptr.Deref(asked.Privileged, false), ReadOnlyRoot: ptr.Deref(asked.ReadOnlyRootFilesystem, false),
		NoNewPrivileges: !ptr.Deref(asked.AllowPrivilegeEscalation, true),
		Seccomp:         profile(asked.SeccompProfile.Type), AppArmor: profile(asked.AppArmorProfile.Type),
		SELinux: ptr.Deref(asked.SELinuxOptions, corev1.SELinuxOptions{}),
	}
	security.AppArmor.Own = ptr.Deref(asked.AppArmorProfile.LocalhostProfile, "")
	user, _, _ := strings.Cut(image.User, ":")
	user = cmp.Or(user, "0")
	if asked.RunAsUser != nil {
		user = strconv.FormatInt(*asked.RunAsUser, 10)
		security.User = user
	}
	if asked.RunAsGroup != nil {
		security.User = user + ":" + strconv.FormatInt(*asked.RunAsGroup, 10)
	}
	// The engine adds the groups that the image lists for a user only if it is given no group.
	strict := ptr.Deref(podContext(pod).SupplementalGroupsPolicy, "") == corev1.SupplementalGroupsPolicyStrict
	if strict && !strings.Contains(cmp.Or(security.User, image.User), ":") {
		return security, errors.New("the engine can leave out the image's groups only for a container with a runAsGroup; set one, or drop supplementalGroupsPolicy: Strict")
	}
	if group := FSGroup(pod); group != nil {
		security.Groups = append(security.Groups, strconv.FormatInt(*group, 10))
	}
	for _, group := range podContext(pod).SupplementalGroups {
		security.Groups = append(security.Groups, strconv.FormatInt(group, 10))
	}
	capabilities := ptr.Deref(asked.Capabilities, corev1.Capabilities{})
	for _, name := range capabilities.Add {
		// Of one that is both added and dropped, the engine would keep it, and Kubernetes does not.
		if !slices.ContainsFunc(capabilities.Drop, func(dropped corev1.Capability) bool { return strings.EqualFold(string(dropped), string(name)) }) {
			security.AddCapabilities = append(security.AddCapabilities, string(name))
		}
	}
	for _, name := range capabilities.Drop {
		security.DropCapabilities = append(security.DropCapabilities, string(name))
	}
	if ptr.Deref(asked.RunAsNonRoot, false) {
		return security, checkNonRoot(user, asked.RunAsUser != nil)
	}
	return security, nil
}

// profile reads the types of seccomp and AppArmor, which have the same names.
func profile[T corev1.SeccompProfileType | corev1.AppArmorProfileType](kind T) engine.Profile {
	off := string(kind) == string(corev1.SeccompProfileTypeUnconfined)
	return engine.Profile{Off: off, Required: kind != "" && !off}
}

// SeccompFile returns the name of the node's file that has a container's profile, if it names one.
func SeccompFile(pod *corev1.Pod, c corev1.Container) string {
	return ptr.Deref(contextOf(pod, c).SeccompProfile.LocalhostProfile, "")
}

func checkNonRoot(user string, fromPod bool) error {
	switch uid, err := strconv.ParseInt(user, 10, 32); {
	case err != nil:
		return fmt.Errorf("container has runAsNonRoot and image has non-numeric user (%s), cannot verify user is non-root", user)
	case uid == 0 && fromPod:
		return errors.New("container's runAsUser breaks non-root policy")
	case uid == 0:
		return errors.New("container has runAsNonRoot and image will run as root")
	}
	return nil
}
