package kinds

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// Node is a place where pods run.
var Node = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Node"),
	Plural:           "nodes",
	Subresources:     []string{"proxy"},
	ShortNames:       []string{"no"},
	Columns: columns{
		nameColumn,
		text("Status", "Whether the node is ready and takes new pods."),
		text("Roles", "The roles that the node's labels give it."),
		ageColumn,
		text("Version", "The Kubernetes version of the node's agent."),
		wide(text("Internal-IP", "The node's address within the cluster.")),
		wide(text("External-IP", "The node's address from outside.")),
		wide(text("OS-Image", "The node's operating system.")),
		wide(text("Kernel-Version", "The node's kernel.")),
		wide(text("Container-Runtime", "What runs the node's containers.")),
	},
}, rules[corev1.Node]{
	list:     &corev1.NodeList{},
	defaults: defaultNode,
	prepare:  prepareNode,
	validate: validateNode,
	parts: map[string]part[corev1.Node]{
		"status": {func(n, old *corev1.Node) { n.Spec, n.Status.Config = old.Spec, nil }, validateNode},
	},
	fields: func(n *corev1.Node) fields.Set {
		return fields.Set{"spec.unschedulable": strconv.FormatBool(n.Spec.Unschedulable)}
	},
	cells: nodeCells,
})

func defaultNode(n *corev1.Node) {
	if len(n.Status.Allocatable) == 0 {
		n.Status.Allocatable = n.Status.Capacity.DeepCopy()
	}
	podspec.RoundUp(n.Status.Capacity, n.Status.Allocatable)
	// podCIDR is the first of podCIDRs. Where they differ, the older field wins.
	spec := &n.Spec
	if spec.PodCIDR == "" && len(spec.PodCIDRs) > 0 {
		spec.PodCIDR = spec.PodCIDRs[0]
	}
	if spec.PodCIDR != "" && (len(spec.PodCIDRs) == 0 || spec.PodCIDRs[0] != spec.PodCIDR) {
		spec.PodCIDRs = []string{spec.PodCIDR}
	}
}

func prepareNode(n, old *corev1.Node) {
	// This drops configSource, which nothing reads any more, and podPreemptionPolicy, whose gate is off.
	n.Spec = corev1.NodeSpec{
		PodCIDR: n.Spec.PodCIDR, PodCIDRs: n.Spec.PodCIDRs, ProviderID: n.Spec.ProviderID,
		Unschedulable: n.Spec.Unschedulable, Taints: n.Spec.Taints, DoNotUseExternalID: n.Spec.DoNotUseExternalID,
	}
	if old == nil {
		n.Status.Config = nil
	} else {
		n.Status = old.Status
	}
}

var featureName = regexp.MustCompile(`^[A-Z][a-zA-Z0-9]*(/[a-zA-Z][a-zA-Z0-9]*)?$`)

func validateNode(at check.Field, n, old *corev1.Node) {
	validateTaints(at.Child("metadata", "taints"), n.Spec.Taints)
	spec, status := at.Child("spec"), at.Child("status")
	for i, cidr := range n.Spec.PodCIDRs {
		spec.Child("podCIDRs").Index(i).CIDR(cidr)
	}
	spec.Child("podCIDRs").OnePerFamily(n.Spec.PodCIDRs)
	for name, amount := range n.Status.Capacity {
		podspec.ValidateQuantity(status.Child("capacity", string(name)), name, amount)
	}
	for name, amount := range n.Status.Allocatable {
		podspec.ValidateQuantity(status.Child("allocatable", string(name)), name, amount)
	}
	for i, feature := range n.Status.DeclaredFeatures {
		at := status.Child("declaredFeatures").Index(i)
		if !featureName.MatchString(feature) {
			at.Invalid(feature, "must be a name such as Feature or Feature/Part")
		}
		at.Fits(feature, validation.DNS1123SubdomainMaxLength)
		if before := n.Status.DeclaredFeatures[max(i-1, 0)]; i > 0 && feature == before {
			at.Duplicate(feature)
		} else if feature < before {
			at.Invalid(feature, "must be in alphabetical order")
		}
	}
	if swap := n.Status.NodeInfo.Swap; swap != nil && old == nil {
		check.Positive(at.Child("status", "nodeSwapStatus", "capacity"), swap.Capacity)
	}
	if old == nil {
		return
	}
	addresses := check.Unique[corev1.NodeAddress]{}
	for i, address := range n.Status.Addresses {
		addresses.Add(status.Child("addresses").Index(i), address)
	}
	if len(old.Spec.PodCIDRs) > 0 && !slices.Equal(n.Spec.PodCIDRs, old.Spec.PodCIDRs) {
		spec.Child("podCIDRs").Forbidden("cannot change once it is set")
	}
	if old.Spec.ProviderID != "" && n.Spec.ProviderID != old.Spec.ProviderID {
		spec.Child("providerID").Forbidden("cannot change once it is set")
	}
	if n.Spec.DoNotUseExternalID != old.Spec.DoNotUseExternalID {
		spec.Child("externalID").Forbidden("cannot change")
	}
}

func validateTaints(at check.Field, taints []corev1.Taint) {
	seen := check.Unique[string]{}
	for i, taint := range taints {
		at := at.Index(i)
		at.Child("key").QualifiedName(taint.Key)
		at.Child("value").LabelValue(taint.Value)
		podspec.ValidateEffect(at.Child("effect"), taint.Effect)
		seen.Add(at, taint.Key+":"+string(taint.Effect))
	}
}

func nodeCells(n *corev1.Node) []any {
	status := "Unknown"
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			status = "Ready"
		} else if condition.Type == corev1.NodeReady {
			status = "NotReady"
		}
	}
	if n.Spec.Unschedulable {
		status += ",SchedulingDisabled"
	}
	roles := sets.New(n.Labels["kubernetes.io/role"])
	for key := range n.Labels {
		if role, found := strings.CutPrefix(key, "node-role.kubernetes.io/"); found {
			roles.Insert(role)
		}
	}
	address := func(kind corev1.NodeAddressType) string {
		for _, a := range n.Status.Addresses {
			if a.Type == kind {
				return a.Address
			}
		}
		return none
	}
	info := n.Status.NodeInfo
	return []any{
		n.Name, status, joined(sets.List(roles.Delete("")), none), age(n), info.KubeletVersion,
		address(corev1.NodeInternalIP), address(corev1.NodeExternalIP),
		cmp.Or(info.OSImage, unknown), cmp.Or(info.KernelVersion, unknown), cmp.Or(info.ContainerRuntimeVersion, unknown),
	}
}
