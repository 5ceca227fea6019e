package recipe

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/engine"
)

// ID names a pod to the engine.
func ID(pod *corev1.Pod) engine.PodID {
	return engine.PodID{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// Spec returns a container to run, all but what depends on its node and on the pod's other containers.
func Spec(pod *corev1.Pod, c corev1.Container, image engine.Image, env Variables) (engine.Spec, error) {
	security, err := securityOf(pod, c, image)
	spec := engine.Spec{
		Pod: ID(pod), Content: image, WorkingDir: c.WorkingDir, Stdin: c.Stdin, StdinOnce: c.StdinOnce, TTY: c.TTY, Security: security,
		Grace:   time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second,
		HostIPC: pod.Spec.HostIPC, Resources: Resources(pod, c),
	}
	for _, word := range c.Command {
		spec.Command = append(spec.Command, env.Expand(word))
	}
	for _, word := range c.Args {
		spec.Args = append(spec.Args, env.Expand(word))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		spec.Env = append(spec.Env, name+"="+env[name])
	}
	if c.Lifecycle != nil {
		spec.StopSignal = string(ptr.Deref(c.Lifecycle.StopSignal, ""))
	}
	return spec, err
}

// Processes returns whose process namespace a container joins. beside is the ID of the target of an
// ephemeral container, if that is running.
func Processes(pod *corev1.Pod, life engine.Life, beside string) (string, error) {
	switch {
	case pod.Spec.HostPID:
		return engine.Host, nil
	case ptr.Deref(pod.Spec.ShareProcessNamespace, false):
		return life.Sandbox, nil
	}
	for _, c := range pod.Spec.EphemeralContainers {
		if c.Name == life.Name && c.TargetContainerName != "" && beside == "" {
			return "", fmt.Errorf("unable to find target container %s: it is not running", c.TargetContainerName)
		}
	}
	return beside, nil
}
