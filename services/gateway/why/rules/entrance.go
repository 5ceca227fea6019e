package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/ingresses"
)

// ingressClass finds an Ingress that no controller has taken, and that names none that exists.
func ingressClass(e *Evidence, ingress *networkingv1.Ingress) []Finding {
	name := ptr.Deref(ingress.Spec.IngressClassName, "")
	if _, exists := find(e.IngressClasses, name); exists || name == "" || !e.IngressClasses.Whole || len(ingress.Status.LoadBalancer.Ingress) > 0 || ingresses.Served(ingress, e.IngressClasses.Items) {
		return nil
	}
	f := Finding{Layer: networking, Reason: "MissingIngressClass", Outlook: Tolerable,
		Message: fmt.Sprintf("Nothing serves it: its IngressClass %q does not exist.", name), Fix: advise("Install that class's controller.")}
	for _, class := range e.IngressClasses.Items {
		if class.Spec.Controller == ingresses.Controller {
			f.Fix = advise("Install that class's controller, or use the cluster's own:", patch(ingress, set("/spec/ingressClassName", class.Name)))
		}
	}
	return []Finding{f}
}

func ingressCertificates(e *Evidence, ingress *networkingv1.Ingress) (findings []Finding) {
	for i, entry := range ingress.Spec.TLS {
		if entry.SecretName == "" || !e.Secrets.lacks(entry.SecretName) {
			continue
		}
		nearest := e.Secrets.nearest(entry.SecretName)
		f := Finding{Layer: configuration, Reason: "MissingSecret", Outlook: Tolerable, Cause: ingress.Namespace + "/" + entry.SecretName,
			Message: fmt.Sprintf("Its certificate is to come from the Secret %q, which does not exist%s", entry.SecretName, ending(nearest)),
			Fix:     advise("Create it, from your own files:", kubectl(ingress.Namespace, "create", "secret", "tls", entry.SecretName, "--cert=CERTIFICATE", "--key=KEY"))}
		if !nameable(entry.SecretName) {
			f.Fix = advise("No Secret can have that name, so correct it.")
		}
		if nearest != "" {
			f.Fix = advise(fmt.Sprintf("Create it, or use %q:", nearest), patch(ingress, set(fmt.Sprintf("/spec/tls/%d/secretName", i), nearest)))
		}
		if ingresses.Served(ingress, e.IngressClasses.Items) {
			f.Outlook = Stuck
			// cert-manager makes the Secret, which takes as long as the issuer does.
			if ingress.Annotations["cert-manager.io/issuer"]+ingress.Annotations["cert-manager.io/cluster-issuer"] != "" {
				f.Outlook = Unsure
			}
		}
		findings = append(findings, f)
	}
	return findings
}

// To a policy, the cluster's own Ingress is a pod with these labels, in a namespace with these.
var (
	entranceLabels = labels.Set{"k8s-app": "ingress"}
	systemLabels   = labels.Set{corev1.LabelMetadataName: metav1.NamespaceSystem}
	entrancePeer   = networkingv1.NetworkPolicyPeer{PodSelector: metav1.SetAsLabelSelector(entranceLabels), NamespaceSelector: metav1.SetAsLabelSelector(systemLabels)}
)

func (e *Evidence) mayBeEntrance(peer networkingv1.NetworkPolicyPeer) bool {
	namespace := systemLabels
	if system, seen := find(e.Namespaces, metav1.NamespaceSystem); seen {
		namespace = system.Labels
	}
	return peer.IPBlock != nil || peer.NamespaceSelector != nil && matches(peer.NamespaceSelector, namespace) && (peer.PodSelector == nil || matches(peer.PodSelector, entranceLabels))
}

// blockedIngress finds a backend that lets some clients in, and not the Ingress.
func blockedIngress(e *Evidence, ingress *networkingv1.Ingress) []Finding {
	for _, route := range Routes(ingress) {
		service, seen := find(e.Services, route.Name)
		if !seen || !ingresses.Served(ingress, e.IngressClasses.Items) || len(e.serving(service)) == 0 || blockingPolicy(e, service) != nil {
			continue
		}
		at, pod := slices.IndexFunc(service.Spec.Ports, route.isFor), e.serving(service)[0]
		if at < 0 {
			continue
		}
		number, policies := resolve(service.Spec.Ports[at].TargetPort, corev1.ProtocolTCP, portsOf(pod)), e.isolating(pod, networkingv1.PolicyTypeIngress)
		if len(policies) == 0 || number == 0 || slices.ContainsFunc(policies, func(policy *networkingv1.NetworkPolicy) bool {
			return slices.ContainsFunc(policy.Spec.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool {
				return covers(rule.Ports, corev1.ProtocolTCP, number, portsOf(pod)) && (len(rule.From) == 0 || slices.ContainsFunc(rule.From, e.mayBeEntrance))
			})
		}) {
			continue
		}
		return []Finding{{
			Layer: networking, Reason: "BlockedByNetworkPolicy", Outlook: Stuck,
			Message: fmt.Sprintf("Its %s cannot reach %s: the NetworkPolicy %s does not let the Ingress in on port %d.", route.from, Ref(service), listed(namesOf(policies)), number),
			Fix: advise("Let it in:", applyPolicy(service, "allow-ingress-to-", networkingv1.NetworkPolicySpec{
				PodSelector: metav1.LabelSelector{MatchLabels: service.Spec.Selector},
				Ingress: []networkingv1.NetworkPolicyIngressRule{{
					From: []networkingv1.NetworkPolicyPeer{entrancePeer}, Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(number))}},
				}},
			})),
		}}
	}
	return nil
}
