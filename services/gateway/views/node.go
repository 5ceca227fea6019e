package views

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

// nodeLens shows a Node, the pods bound to it, what those refer to while they do, the volumes that
// the node has been told to create or remove, its requests for certificates, and every trust bundle.
type nodeLens struct {
	node, nodeKey string
	// pods has, for the key of each pod in view, the keys that it refers to.
	pods map[string][]string
	// links has the same for each claim in view, and for each volume that has an errand for the node.
	links map[string][]string
	// users counts the references to each key.
	users map[string]int
}

var trustBundles = wholeOf(kinds.ClusterTrustBundle)

func newNodeLens(node string) *nodeLens {
	return &nodeLens{node, replica.Key(kinds.Node.Resource(), "", node), map[string][]string{}, map[string][]string{}, map[string]int{}}
}

func (l *nodeLens) resources() []*wherryv1.Resource {
	return wholeOf(
		kinds.Node, kinds.Pod, kinds.ConfigMap, kinds.Secret, kinds.PersistentVolumeClaim, kinds.PersistentVolume,
		kinds.ServiceAccount, kinds.PodCertificateRequest, kinds.ClusterTrustBundle,
	).resources()
}

func (l *nodeLens) snapshot(now replica.Tables) (shown []sighting) {
	for pod := range now.Objects(kinds.Pod.Resource(), "") {
		if l.track(pod.Key, pod, map[string]bool{}) {
			shown = append(shown, sighting{pod.Record, whole})
		}
	}
	for _, key := range slices.Collect(maps.Keys(l.users)) {
		l.link(key, now, map[string]bool{})
	}
	for volume := range now.Objects(kinds.PersistentVolume.Resource(), "") {
		l.link(volume.Key, now, map[string]bool{})
	}
	for request := range now.Objects(kinds.PodCertificateRequest.Resource(), "") {
		if l.asked(request) {
			shown = append(shown, sighting{request.Record, whole})
		}
	}
	shown = append(shown, trustBundles.snapshot(now)...)
	for _, key := range append(slices.Collect(maps.Keys(l.users)), l.nodeKey) {
		if object := now.Get(key); object != nil {
			shown = append(shown, sighting{object.Record, whole})
		}
	}
	return shown
}

func (l *nodeLens) observe(transaction []*replica.Event, now replica.Tables) (shown []sighting) {
	// wasUsed has the keys whose count the transaction has moved.
	wasUsed := map[string]bool{}
	for _, event := range transaction {
		if event.Resource != kinds.Pod.Resource() {
			continue
		}
		if _, was := l.pods[event.Key]; l.track(event.Key, event.After, wasUsed) {
			shown = append(shown, sight(event, whole))
		} else if was {
			shown = append(shown, sight(event, gone))
		}
	}
	for key, was := range maps.Clone(wasUsed) {
		if was != (l.users[key] > 0) {
			l.link(key, now, wasUsed)
		}
	}
	for _, event := range transaction {
		l.link(event.Key, now, wasUsed)
	}
	for _, event := range transaction {
		isOwnRequest := event.Resource == kinds.PodCertificateRequest.Resource() && l.asked(cmp.Or(event.After, event.Before))
		if event.Key == l.nodeKey || l.users[event.Key] > 0 || isOwnRequest {
			shown = append(shown, sight(event, whole))
			delete(wasUsed, event.Key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wasUsed)) {
		switch object, used := now.Get(key), l.users[key] > 0; {
		case used && !wasUsed[key] && object != nil:
			shown = append(shown, sighting{object.Record, whole})
		case !used && wasUsed[key]:
			shown = append(shown, sighting{store.Record{Key: key, Revision: now.Revision()}, gone})
		}
	}
	return append(shown, trustBundles.observe(transaction, now)...)
}

// asked reports whether a PodCertificateRequest is the node's, which never changes.
func (l *nodeLens) asked(request *replica.Object) bool {
	attributes, err := request.Attributes(kinds.PodCertificateRequest)
	return err == nil && attributes.Fields.Get("spec.nodeName") == l.node
}

// track counts the references of a pod's new version, which may be nil, in place of the old one's,
// and reports whether the pod is in view.
func (l *nodeLens) track(key string, stored *replica.Object, wasUsed map[string]bool) bool {
	l.count(l.pods[key], -1, wasUsed)
	delete(l.pods, key)
	pod, err := l.own(stored)
	if err != nil {
		slog.Error("a pod is left out of its node's view", "key", key, "error", err)
	}
	if pod == nil {
		return false
	}
	l.pods[key] = references(pod)
	l.count(l.pods[key], 1, wasUsed)
	return true
}

// link is track for a claim or a volume, as it is now. It ignores any other key.
func (l *nodeLens) link(key string, now replica.Tables, wasUsed map[string]bool) {
	resource, _, _ := replica.SplitKey(key)
	isVolume := resource == kinds.PersistentVolume.Resource()
	if !isVolume && resource != kinds.PersistentVolumeClaim.Resource() {
		return
	}
	l.count(l.links[key], -1, wasUsed)
	delete(l.links, key)
	var keys []string
	var err error
	switch stored := now.Get(key); {
	case stored == nil:
	case isVolume:
		keys, err = errandFor(l.node, stored)
	case l.users[key] > 0:
		keys, err = volumeOf(stored)
	}
	if err != nil {
		slog.Error("a volume is left out of a node's view", "key", key, "error", err)
	}
	if len(keys) > 0 {
		l.links[key] = keys
		l.count(keys, 1, wasUsed)
	}
}

func (l *nodeLens) count(keys []string, by int, wasUsed map[string]bool) {
	for _, key := range keys {
		if _, noted := wasUsed[key]; !noted {
			wasUsed[key] = l.users[key] > 0
		}
		if l.users[key] += by; l.users[key] == 0 {
			delete(l.users, key)
		}
	}
}

// own decodes a pod if it is bound to the node.
func (l *nodeLens) own(stored *replica.Object) (*corev1.Pod, error) {
	if stored == nil || codec.NodeOfPod(stored.Body) != l.node {
		return nil, nil
	}
	object, err := stored.Decode(kinds.Pod)
	pod, _ := object.(*corev1.Pod)
	return pod, err
}
