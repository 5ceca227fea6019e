package host

import (
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func pausing(name, image, policy, spec string) cluster.Pod {
	return cluster.Pod{Name: name, Image: image, Command: cluster.Pause, Container: "imagePullPolicy: " + policy, Spec: spec}
}

func runsImage(t *testing.T, u *cluster.User, pod cluster.Pod, want string) {
	t.Helper()
	if u.Run(pod); u.ImageOf(pod.Name) != want {
		t.Errorf("pod %s runs the image %s, want %s", pod.Name, u.ImageOf(pod.Name), want)
	}
}

func TestPullPolicies(t *testing.T) {
	u := newParallelUser(t)
	registry := u.NewRegistry(false)
	image, first := registry.Publish("app")

	u.Apply(pausing("never", image, "Never", "").Manifest())
	u.AwaitWaiting("never", "ErrImageNeverPull")
	u.Kubectl("delete", "pod", "never")
	runsImage(t, u, pausing("first", image, "IfNotPresent", ""), first)
	u.AwaitEvents("Pulling: Pulling image", "Pulled: Successfully pulled image", "Image size: ")
	u.Expect(cluster.App(u.Pod("first")).ImageID, registry.Address+"/app@sha256:")
	for _, node := range cluster.Nodes {
		u.AwaitOutput("get node "+node+" -o jsonpath={.status.images[*].names}", image, registry.Address+"/app@sha256:")
	}

	_, second := registry.Publish("app")
	runsImage(t, u, pausing("kept", image, "IfNotPresent", ""), first)
	runsImage(t, u, pausing("always", image, "Always", ""), second)
	registry.Stop()
	runsImage(t, u, pausing("offline", image, "Always", ""), second)
	u.AwaitEvents("is used because the pull failed")

	u.Kubectl("delete", "pods", "--all")
	docker(t, "rmi", "--force", first, second)
	u.Until("the node lists the images no more", func() error {
		listed := u.Kubectl("get", "nodes", "-o", "jsonpath={..status.images}")
		return cluster.Unless(!strings.Contains(listed, registry.Address+"/"), "it lists %s", listed)
	})
}

func TestAPullNeverReplacesAnImageBuiltHere(t *testing.T) {
	u := newParallelUser(t)
	image, _ := u.NewRegistry(false).Publish("app")
	built := u.BuildImage(image)

	runsImage(t, u, pausing("app", image, "Always", ""), built)
	u.AwaitEvents("is not pulled because it was built or tagged on this engine")
}

func TestAPrivateImageNeedsItsSecret(t *testing.T) {
	u := newParallelUser(t)
	registry := u.NewRegistry(true)
	image, id := registry.Publish("app")

	u.Apply(registry.Secret("wrong", "guess"), pausing("app", image, "Always", "imagePullSecrets: [{name: wrong}, {name: right}]").Manifest())
	u.Expect(u.AwaitWaiting("app", "ImagePullBackOff"), "unauthorized")
	u.AwaitEvents("FailedToRetrieveImagePullSecret: Unable to retrieve some image pull secrets (right)", "Failed: Failed to pull image")
	u.Apply(registry.Secret("right", cluster.RegistryPassword))
	if u.AwaitPod("app", "is ready", cluster.IsReady); u.ImageOf("app") != id {
		t.Errorf("the pod runs %s, want %s", u.ImageOf("app"), id)
	}
}

func TestAHungPullDelaysNoOtherPod(t *testing.T) {
	u := newParallelUser(t)
	registry, here := u.NewRegistry(false), cluster.On("node-1")
	slow, _ := registry.Publish("slow")
	quick, id := registry.Publish("quick")
	release := registry.Hold("slow")

	u.Apply(pausing("abandoned", slow, "Always", here).Manifest())
	u.Apply(pausing("patient", slow, "Always", here).Manifest())
	u.Until("the download hangs", func() error { return cluster.Unless(registry.Hanging.Load() > 0, "it has not begun") })
	runsImage(t, u, pausing("quick", quick, "Always", here), id)
	u.AwaitEvents("Pulling: Still pulling image", "layers are done")
	u.Kubectl("delete", "pod", "abandoned")

	release()
	u.AwaitPod("patient", "is ready", cluster.IsReady)
}

func TestAnImagesFilesAreMountedReadOnly(t *testing.T) {
	u := newParallelUser(t)
	image := u.Namespace + ":data"
	u.BuildImage(image)
	u.Run(cluster.Pod{
		Name: "reader", Container: "volumeMounts: [{name: files, mountPath: /whole}, {name: files, mountPath: /part, subPath: mark}]",
		Spec: "volumes: [{name: files, image: {reference: '" + image + "'}}]\nsecurityContext: {runAsUser: 0}",
	})
	mark := u.Exec("reader", "cat", "/whole/mark/"+u.Namespace)
	if part := u.Exec("reader", "cat", "/part/"+u.Namespace); mark == "" || part != mark {
		t.Errorf("the image's file reads %q, and %q through a subPath", mark, part)
	}
	u.Expect(u.TryExec("reader", "write", "/whole/other", "x").Stderr, "read-only file system")

	u.Apply(cluster.Pod{
		Name: "waiter", Container: "volumeMounts: [{name: files, mountPath: /whole}]",
		Spec: "volumes: [{name: files, image: {reference: 'absent:1', pullPolicy: Never}}]",
	}.Manifest())
	u.AwaitEvents("FailedMount")
	u.Expect(u.Kubectl("describe", "pod", "waiter"), `volume "files" : image "absent:1"`)
}
