package podspec

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"wherry.dev/wherry/services/internal/check"
)

// IsHugePages reports whether a resource is huge pages of some size.
func IsHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// IsNative reports whether Kubernetes itself defines a resource, and not a device or an operator.
func IsNative(name corev1.ResourceName) bool {
	return !strings.Contains(string(name), "/") || strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// IsExtended reports whether a device or an operator defines a resource. It also wants a name
// that a quota can put "requests." in front of.
func IsExtended(name corev1.ResourceName) bool {
	const quota = corev1.DefaultResourceRequestsPrefix
	return !IsNative(name) && !strings.HasPrefix(string(name), quota) && len(content.IsLabelKey(quota+string(name))) == 0
}

// CanOvercommit reports whether a request for a resource may be below its limit.
func CanOvercommit(name corev1.ResourceName) bool { return IsNative(name) && !IsHugePages(name) }

func isCPUOrMemory(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory
}

// ValidateContainerResourceName wants a resource that a container can ask for.
func ValidateContainerResourceName(at check.Field, name corev1.ResourceName) {
	at.QualifiedName(string(name))
	switch {
	case isCPUOrMemory(name), name == corev1.ResourceEphemeralStorage, IsHugePages(name):
	case !strings.Contains(string(name), "/"):
		at.Invalid(name, "must be cpu, memory, ephemeral-storage or hugepages-SIZE, or have a domain")
	case !IsNative(name) && !IsExtended(name):
		at.Invalid(name, "is not a valid name for an extended resource")
	}
}

// ValidateQuantity checks an amount of a resource.
func ValidateQuantity(at check.Field, name corev1.ResourceName, amount resource.Quantity) {
	if amount.Sign() < 0 {
		at.Invalid(amount.String(), "must be greater than or equal to 0")
	}
	if (name == corev1.ResourcePods || IsExtended(name)) && amount.MilliValue()%1000 != 0 {
		at.Invalid(amount.String(), "must be a whole number")
	}
}

func validateRequirements(at check.Field, r corev1.ResourceRequirements, validateName func(check.Field, corev1.ResourceName)) {
	var hugePages, cpuOrMemory bool
	validateList := func(at check.Field, list corev1.ResourceList) {
		for name, amount := range check.Sorted(list) {
			at := at.Key(string(name))
			validateName(at, name)
			ValidateQuantity(at, name, amount)
			if IsHugePages(name) && !isWholePages(name, amount) {
				at.Invalid(amount.String(), "must be a whole number of pages")
			}
			hugePages, cpuOrMemory = hugePages || IsHugePages(name), cpuOrMemory || isCPUOrMemory(name)
		}
	}
	validateList(at.Child("limits"), r.Limits)
	validateList(at.Child("requests"), r.Requests)
	for name, request := range check.Sorted(r.Requests) {
		switch limit, limited := r.Limits[name]; {
		case !limited && !CanOvercommit(name):
			at.Child("limits").Required(string(name) + " needs a limit equal to its request")
		case !limited:
		case !CanOvercommit(name) && request.Cmp(limit) != 0:
			at.Child("requests").Invalid(request.String(), "must be equal to the "+string(name)+" limit of "+limit.String())
		case request.Cmp(limit) > 0:
			at.Child("requests").Invalid(request.String(), "must be less than or equal to "+string(name)+" limit of "+limit.String())
		}
	}
	if hugePages && !cpuOrMemory {
		at.Forbidden("huge pages need cpu or memory to be set too")
	}
}

// ValidateOverhead checks what running a pod costs beyond its containers.
func ValidateOverhead(at check.Field, overhead corev1.ResourceList) {
	validateRequirements(at, corev1.ResourceRequirements{Limits: overhead}, ValidateContainerResourceName)
}

func isWholePages(name corev1.ResourceName, amount resource.Quantity) bool {
	page, err := resource.ParseQuantity(strings.TrimPrefix(string(name), corev1.ResourceHugePagesPrefix))
	return err == nil && page.Value() > 0 && page.MilliValue()%1000 == 0 && amount.Value()%page.Value() == 0
}

func (s scope) validateClaimUses(at check.Field, claims []corev1.ResourceClaim) {
	whole, inPart, requests := map[string]bool{}, map[string]bool{}, check.Unique[string]{}
	for i, claim := range claims {
		at := at.Index(i)
		if !at.Present(claim.Name) {
			continue
		}
		switch {
		case whole[claim.Name], claim.Request == "" && inPart[claim.Name]:
			at.Duplicate(claim.Name)
		case claim.Request == "":
			whole[claim.Name] = true
		default:
			at.Child("request").DNSLabel(claim.Request)
			requests.Add(at, claim.Name+"/"+claim.Request)
			inPart[claim.Name] = true
		}
		if !s.claims[claim.Name] {
			at.NotFound(claim.Name)
		}
	}
}
