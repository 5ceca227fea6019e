package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/spelling"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/terminal"
)

// ClaimsOf returns the names of the claims that a pod uses.
func ClaimsOf(pod *corev1.Pod) (names []string) {
	for _, ref := range claims.Of(pod) {
		names = append(names, ref.Name)
	}
	return names
}

func unusableClaims(e *Evidence, pod *corev1.Pod) []Finding {
	if pod.Spec.NodeName != "" {
		return nil
	}
	said := podCondition(pod, corev1.PodScheduled).Message
	for _, name := range ClaimsOf(pod) {
		claim, seen := find(e.Claims, name)
		if !seen && strings.Contains(said, fmt.Sprintf("persistentvolumeclaim %q not found", name)) {
			return []Finding{e.missingClaim(pod, name)}
		}
		if !seen {
			continue
		}
		if found := slices.Concat(heldByFinalizer(e, claim), unboundClaim(e, claim)); len(found) > 0 {
			found[0].Blames, found[0].Cause = claim, string(claim.UID)
			return found[:1]
		}
	}
	if strings.Contains(said, "unbound immediate") {
		return []Finding{{Layer: scheduling, Reason: "UnboundClaim", Message: fmt.Sprintf("The pod waits for a volume for its claim %s.", listed(ClaimsOf(pod))),
			Quote: quote(said), Fix: advise("See what the claims' Events say:", kubectl(pod.Namespace, "describe", "pvc"))}}
	}
	return nil
}

func (e *Evidence) missingClaim(pod *corev1.Pod, name string) Finding {
	nearest := spelling.Nearest(name, namesOf(e.Claims.Items))
	f := Finding{
		Layer: scheduling, Reason: "MissingClaim", Outlook: Stuck,
		Message: fmt.Sprintf("The pod needs the PersistentVolumeClaim %q, which does not exist%s", name, ending(nearest)),
		Fix: advise("Create it, in the size that you need:", "echo "+terminal.Word(fmt.Sprintf(
			"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %q}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", name))+
			" | "+kubectl(pod.Namespace, "apply", "-f", "-")),
	}
	if !nameable(name) {
		f.Fix = e.edit(pod, "No claim can have that name, so correct it")
	}
	_, state := e.workloadOf(pod)
	for i, volume := range state.Template.Spec.Volumes {
		if nearest != "" && volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == name {
			f.Fix = e.edit(pod, fmt.Sprintf("Create it, or use %q", nearest), set(fmt.Sprintf("/volumes/%d/persistentVolumeClaim/claimName", i), nearest))
		}
	}
	return f
}

// unboundClaim has nothing against a claim that waits for its first pod.
func unboundClaim(e *Evidence, claim *corev1.PersistentVolumeClaim) []Finding {
	if claim.Status.Phase == corev1.ClaimBound {
		return nil
	}
	class := ptr.Deref(claim.Spec.StorageClassName, "")
	f := Finding{Layer: scheduling, Reason: "UnboundClaim", Cause: string(claim.UID), Message: "No volume is bound to the claim."}
	event := e.lastEvent(claim, func(*corev1.Event) bool { return true })
	if event != nil {
		f.Quote = quote(event.Message)
	}
	_, classExists := e.StorageClasses.Keys[class]
	switch {
	case claim.Status.Phase == corev1.ClaimLost:
		f.Reason, f.Message = "ClaimLost", fmt.Sprintf("Its volume %s is gone, or belongs to another claim.", claim.Spec.VolumeName)
		f.Fix = advise("Restore the PersistentVolume, or delete the claim and apply it again to start empty.")
	case claim.Spec.VolumeName == "" && class != "" && (e.StorageClasses.lacks(class) || !classExists && saysAny(strings.Join(f.Quote, ""), "storageclass.storage.k8s.io")):
		f.Outlook, f.Quote = Stuck, nil
		f.Message = fmt.Sprintf("The claim %s is not bound, because its StorageClass %q does not exist%s", claim.Name, class, ending(e.StorageClasses.nearest(class)))
		f.Fix = advise("Create the class, or delete the claim and apply it with one that exists.")
		if others := slices.Sorted(maps.Keys(e.StorageClasses.Keys)); len(others) > 0 {
			f.Fix = advise(fmt.Sprintf("Delete the claim and apply it with a class that exists (%s), or create this one:", listed(others)), "echo "+terminal.Word(fmt.Sprintf(
				"{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %q}, provisioner: %s, volumeBindingMode: WaitForFirstConsumer}", class, dockervolume.Driver))+
				" | kubectl apply -f -")
		}
	case event == nil, strings.HasPrefix(event.Reason, "WaitFor"), strings.HasPrefix(event.Reason, "Provisioning") && !isWarning(event),
		classExists && saysAny(event.Message, "storageclass.storage.k8s.io"):
		return nil
	default:
		f.Fix = advise("Provide a PersistentVolume that fits it, or delete the claim and apply it again without storageClassName and volumeName, to get a new volume.")
	}
	return []Finding{f}
}
