package long

import (
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestStrictModePullsAsKubernetesDoes(t *testing.T) {
	u := newUser(t)
	registry := u.NewRegistry(true)
	image, published := registry.Publish("app")
	built := u.BuildImage(image)
	u.Apply(registry.Secret("login", cluster.RegistryPassword), registry.Secret("copy", cluster.RegistryPassword), registry.Secret("wrong", "guess"))
	resettle(t, u, "WHERRY_IMAGES=strict")
	pod := func(name, policy, secret string) cluster.Pod {
		return cluster.Pod{
			Name: name, Image: image, Command: cluster.Pause, Container: "imagePullPolicy: " + policy,
			Spec: onNode2 + "imagePullSecrets: [" + secret + "]",
		}
	}
	runs := func(pod cluster.Pod, want string) {
		t.Helper()
		if u.Run(pod); u.ImageOf(pod.Name) != want {
			t.Errorf("pod %s runs the image %s, want %s", pod.Name, u.ImageOf(pod.Name), want)
		}
	}
	refused := func(pod cluster.Pod, reason string) {
		t.Helper()
		u.Apply(pod.Manifest())
		u.AwaitWaiting(pod.Name, reason)
		u.Kubectl("delete", "pod", pod.Name)
	}

	runs(pod("preloaded", "IfNotPresent", ""), built)
	refused(pod("no-fallback", "Always", ""), "ImagePullBackOff")
	runs(pod("replaced", "Always", "{name: login}"), published)
	refused(pod("stranger", "IfNotPresent", ""), "ImagePullBackOff")
	refused(pod("guesser", "IfNotPresent", "{name: wrong}"), "ImagePullBackOff")
	refused(pod("never", "Never", ""), "ErrImageNeverPull")

	// What the other node pulls is on the same engine, and no more open for that.
	image, published = registry.Publish("other")
	neighbour := pod("neighbour", "Always", "")
	neighbour.Spec = cluster.On("node-1") + "\nimagePullSecrets: [{name: login}]"
	runs(neighbour, published)
	refused(pod("next-door", "IfNotPresent", ""), "ImagePullBackOff")

	registry.Stop()
	docker(t, "compose", "restart", "node-2-agent")
	runs(pod("same-login", "IfNotPresent", "{name: copy}"), published)
	refused(pod("offline", "Always", "{name: login}"), "ImagePullBackOff")
}
