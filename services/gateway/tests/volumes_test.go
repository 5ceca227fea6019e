package tests

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
)

const (
	persistentVolumes = "/api/v1/persistentvolumes"
	storageClasses    = "/apis/storage.k8s.io/v1/storageclasses"
)

func dockerVolume(name, annotations string) string {
	return fmt.Sprintf(`{metadata: {name: %s, annotations: {%s}, finalizers: [wherry.dev/docker-volume]}, spec: {csi: {driver: docker.wherry.dev, volumeHandle: %[1]s},
		accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, claimRef: {namespace: default, name: %[1]s}}}`, name, annotations)
}

func TestANodeSeesOnlyTheVolumesOfItsPodsAndItsErrands(t *testing.T) {
	g, ctx := start(t)
	var followed cache.Cache
	agent := g.Dial(pki.Agent("one"))
	follow(ctx, t, agent, feed.NodeViewPrefix+"one", &followed)
	holds := func(view *cache.Cache) (got []string) {
		view.Read(func(s *cache.State) {
			for change := range s.Everything() {
				if change.Resource != "pods" && change.Resource != "configmaps" {
					got = append(got, change.Resource[len("persistent"):]+"/"+change.Name)
				}
			}
		})
		return slices.Sorted(slices.Values(got))
	}
	after := func(step string, want ...string) {
		t.Helper()
		revision, _ := agent.Do(ctx, client.Create(configMap("refused", nil)))
		if must(t, followed.Reach(ctx, revision)); !slices.Equal(holds(&followed), want) {
			t.Fatalf("after %s the view holds %q, want %q", step, holds(&followed), want)
		}
	}
	for name, node := range map[string]string{"mine": "one", "theirs": "two"} {
		g.Post(persistentVolumes, dockerVolume(name, "")).Want(201)
		g.Post(persistentVolumes, dockerVolume("new-"+name, "wherry.dev/create-on: "+node)).Want(201)
		g.Post(pods, fmt.Sprintf("{metadata: {name: %s}, spec: {nodeName: %s, containers: [{name: c, image: i}], volumes: [{name: v, persistentVolumeClaim: {claimName: %[1]s}}]}}", name, node)).Want(201)
		g.Post(volumeClaims, fmt.Sprintf("{metadata: {name: %s}, spec: {volumeName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", name)).Want(201, `"storageClassName":"standard"`)
	}
	after("claims that are not bound", "volumeclaims/mine", "volumes/new-mine")
	for _, name := range []string{"mine", "theirs"} {
		g.Do("PATCH", volumeClaims+"/"+name+"/status", `{"status":{"phase":"Bound"}}`, mergePatch).Want(200)
	}
	after("their binding", "volumeclaims/mine", "volumes/mine", "volumes/new-mine")

	var fresh cache.Cache
	if follow(ctx, t, g.Dial(pki.Agent("two")), feed.NodeViewPrefix+"two", &fresh); !slices.Equal(holds(&fresh), []string{"volumeclaims/theirs", "volumes/new-theirs", "volumes/theirs"}) {
		t.Errorf("a snapshot holds %q", holds(&fresh))
	}
	g.Do("PATCH", persistentVolumes+"/new-mine", `{"metadata":{"annotations":{"wherry.dev/create-on":"two"}}}`, mergePatch).Want(200)
	after("an errand went to another", "volumeclaims/mine", "volumes/mine")
	g.Do("DELETE", pods+"/mine?gracePeriodSeconds=0", "").Want(200)
	after("the pod left")
}

func TestANodeCanOnlySayThatItHasRunItsErrand(t *testing.T) {
	g, ctx := start(t)
	agent := g.Dial(pki.Agent("one"))
	create := func(name, annotations string) *corev1.PersistentVolume {
		return new(testbed.Decode[corev1.PersistentVolume](g.Post(persistentVolumes, dockerVolume(name, annotations)).Want(201)))
	}
	own, theirs, live := create("own", "wherry.dev/create-on: one"), create("theirs", "wherry.dev/create-on: two"), create("live", "wherry.dev/remove-on: one")
	edited := func(edit func(*corev1.PersistentVolume)) client.Write {
		volume := dockervolume.Done(own)
		edit(volume)
		return client.Update(volume)
	}
	for i, write := range []client.Write{
		client.Update(dockervolume.Done(theirs)), client.Update(live), client.UpdateStatus(own), client.Delete(cache.RefOf(own), metav1.DeleteOptions{}),
		edited(func(v *corev1.PersistentVolume) { v.Spec.ClaimRef = nil }), edited(func(v *corev1.PersistentVolume) { v.Finalizers = nil }),
	} {
		if _, err := agent.Do(ctx, write); !apierrors.IsForbidden(err) {
			t.Errorf("write %d, %s: got %v, want Forbidden", i, write, err)
		}
	}
	for _, volume := range []*corev1.PersistentVolume{own, dockervolume.Done(own)} {
		_, err := agent.Do(ctx, client.Update(volume))
		must(t, err)
	}
}

func TestTheStandardClassDoesNotDisplaceAnotherDefault(t *testing.T) {
	g, _ := start(t)
	g.Post(storageClasses, `{metadata: {name: zinc, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: example.com/a}`).Want(201)
	g.Do("DELETE", storageClasses+"/standard", "").Want(200)
	second := g.StartGateway()
	second.Get(storageClasses+"/standard").Want(200, "WaitForFirstConsumer")
	second.Post(volumeClaims, claimOf("a", "null", "1Gi")).Want(201, `"storageClassName":"zinc"`)
}
