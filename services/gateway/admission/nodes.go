package admission

import (
	"maps"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/mirror"
)

// selfLabels are the labels in Kubernetes' domains by which a node may describe itself.
var selfLabels = sets.New(
	corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, "beta.kubernetes.io/os", "beta.kubernetes.io/arch",
	corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
	corev1.LabelInstanceType, corev1.LabelInstanceTypeStable,
)

// restrictNode keeps a node from drawing pods, and so their Secrets, to itself, whatever roles it has.
func restrictNode(r request) error {
	_, user := r.tx.Caller()
	node, isAgent := user.AgentOf()
	if !isAgent {
		return nil
	}
	switch r.Kind {
	case kinds.Node:
		return r.restrictSelf(node)
	case kinds.Pod:
		return r.restrictPod(node)
	case kinds.PersistentVolume:
		return r.restrictVolume(node)
	case kinds.PodCertificateRequest:
		return r.restrictCertificateRequest(node)
	case kinds.Lease:
		if r.Namespace != corev1.NamespaceNodeLease || r.Name != node {
			return r.forbid("node %q can only access its own lease, in %s", node, corev1.NamespaceNodeLease)
		}
	case kinds.CSINode:
		if r.Name != node {
			return r.forbid("node %q can only access the CSINode of its own name", node)
		}
	case kinds.ServiceAccount:
		if asked, ok := r.Object.(*authenticationv1.TokenRequest); ok {
			return r.restrictToken(node, asked.Spec.BoundObjectRef)
		}
	}
	return nil
}

func (r request) restrictSelf(name string) error {
	if r.Name != name {
		return r.forbid("node %q is not allowed to modify node %q", name, r.Name)
	}
	node, _ := r.Object.(*corev1.Node)
	old, isUpdate := r.Old.(*corev1.Node)
	switch {
	case node == nil:
		return nil
	case !isUpdate:
		old = &corev1.Node{}
	case check.Differ(node.Spec.Taints, old.Spec.Taints):
		return r.forbid("node %q is not allowed to modify taints", name)
	case check.Differ(node.OwnerReferences, old.OwnerReferences):
		return r.forbid("node %q is not allowed to modify ownerReferences", name)
	}
	var reserved []string
	for _, label := range sets.List(sets.KeySet(node.Labels).Union(sets.KeySet(old.Labels))) {
		now, has := node.Labels[label]
		if was, had := old.Labels[label]; (now != was || has != had) && isReserved(label) {
			reserved = append(reserved, label)
		}
	}
	if len(reserved) > 0 {
		return r.forbid("node %q is not allowed to modify labels: %s", name, strings.Join(reserved, ", "))
	}
	return r.restrictEngine(node, old)
}

// restrictEngine keeps a host that has joined from claiming another's engine, whose volumes it would be sent.
func (r request) restrictEngine(node, old *corev1.Node) error {
	engine := node.Labels[dockervolume.EngineLabel]
	if engine == old.Labels[dockervolume.EngineLabel] || engine == node.Name {
		return nil
	}
	secret, err := pipeline.Find[*corev1.Secret](r.tx, kinds.Secret, join.Namespace, join.SecretName(node.Name))
	if secret != nil && len(secret.Data[join.NetworkKey]) > 0 {
		return r.forbid("node %q is on a host of its own, so its label %s can only be its name", node.Name, dockervolume.EngineLabel)
	}
	return err
}

func isReserved(label string) bool {
	domain, _, hasDomain := strings.Cut(label, "/")
	under := func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) }
	return hasDomain && (under("kubernetes.io") || under("k8s.io")) &&
		!selfLabels.Has(label) && !under(corev1.LabelNamespaceSuffixKubelet) && !under(corev1.LabelNamespaceSuffixNode)
}

func (r request) restrictPod(node string) (err error) {
	pod, _ := r.Object.(*corev1.Pod)
	old, _ := r.Old.(*corev1.Pod)
	if _, evicts := r.Object.(*policyv1.Eviction); evicts {
		if old, err = pipeline.Find[*corev1.Pod](r.tx, kinds.Pod, r.Namespace, r.Name); old == nil {
			return err
		}
	}
	switch {
	case old == nil && pod != nil:
		return r.restrictMirrorPod(node, pod)
	case old == nil || old.Spec.NodeName != node:
		return r.forbid("node %q can change only the pods that are bound to it", node)
	case pod == nil:
	case r.Subresource != "status":
		return r.forbid("node %q can update only the status of a pod", node)
	case !maps.Equal(pod.Labels, old.Labels):
		return r.forbid("node %q cannot update labels through pod status", node)
	case check.Differ(pod.Status.ResourceClaimStatuses, old.Status.ResourceClaimStatuses):
		return r.forbid("node %q cannot update resource claim statuses", node)
	}
	return nil
}

func (r request) restrictMirrorPod(node string, pod *corev1.Pod) error {
	switch owners := pod.OwnerReferences; {
	case !mirror.Is(pod):
		return r.forbid("pod does not have %q annotation, node %q can only create mirror pods", corev1.MirrorPodAnnotationKey, node)
	case pod.Spec.NodeName != node:
		return r.forbid("node %q can only create pods with spec.nodeName set to itself", node)
	case len(owners) != 1 || owners[0].APIVersion != "v1" || owners[0].Kind != kinds.Node.Kind || owners[0].Name != node:
		return r.forbid("node %q can only create pods with a single owner reference set to itself", node)
	case mirror.RefersToObjects(&pod.Spec):
		return r.forbid("node %q can not create pods that reference other objects", node)
	}
	return nil
}

// restrictVolume lets a node say that it has run its own errand, and nothing else.
func (r request) restrictVolume(node string) error {
	volume, _ := r.Object.(*corev1.PersistentVolume)
	old, _ := r.Old.(*corev1.PersistentVolume)
	if volume == nil || old == nil || r.Subresource != "" || dockervolume.ErrandOf(old).Node != node {
		return r.forbid("node %q can change only a volume that it has been told to create or remove", node)
	}
	is := func(allowed *corev1.PersistentVolume) bool {
		meta := allowed.ObjectMeta
		meta.ManagedFields = volume.ManagedFields
		return !check.Differ(volume.ObjectMeta, meta) && !check.Differ(volume.Spec, allowed.Spec)
	}
	if !is(old) && !is(dockervolume.Done(old)) {
		return r.forbid("node %q can only mark the volume as created or removed", node)
	}
	return nil
}

func (r request) restrictToken(node string, bound *authenticationv1.BoundObjectReference) error {
	if bound == nil || bound.Kind != kinds.Pod.Kind {
		return r.forbid("node requested token not bound to a pod")
	}
	pod, err := pipeline.Find[*corev1.Pod](r.tx, kinds.Pod, r.Namespace, bound.Name)
	if err == nil && (pod == nil || pod.Spec.NodeName != node || pod.Spec.ServiceAccountName != r.Name) {
		return r.forbid("node %q runs no pod %q with this service account", node, bound.Name)
	}
	return err
}
