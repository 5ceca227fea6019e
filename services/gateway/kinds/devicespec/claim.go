package devicespec

import (
	"cmp"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/internal/check"
)

// DefaultClaim fills in what a claim's spec leaves out.
func DefaultClaim(spec *resourcev1.ResourceClaimSpec) {
	for _, request := range spec.Devices.Requests {
		if r := request.Exactly; r != nil {
			defaultRequest(&r.AllocationMode, &r.Count, r.Tolerations)
		}
		for i := range request.FirstAvailable {
			r := &request.FirstAvailable[i]
			defaultRequest(&r.AllocationMode, &r.Count, r.Tolerations)
		}
	}
}

func defaultRequest(mode *resourcev1.DeviceAllocationMode, count *int64, tolerations []resourcev1.DeviceToleration) {
	*mode = cmp.Or(*mode, resourcev1.DeviceAllocationModeExactCount)
	if *mode == resourcev1.DeviceAllocationModeExactCount {
		*count = cmp.Or(*count, 1)
	}
	defaultTolerations(tolerations)
}

func defaultTolerations(tolerations []resourcev1.DeviceToleration) {
	for i, toleration := range tolerations {
		tolerations[i].Operator = cmp.Or(toleration.Operator, resourcev1.DeviceTolerationOpEqual)
	}
}

// DropGated clears the fields of a claim whose feature gate, DRADerivedAttributes, is off.
func DropGated(spec *resourcev1.ResourceClaimSpec) {
	for _, request := range spec.Devices.Requests {
		if request.Exactly != nil {
			request.Exactly.DerivedAttributes = nil
		}
		for i := range request.FirstAvailable {
			request.FirstAvailable[i].DerivedAttributes = nil
		}
	}
}

// ValidateClaim checks a claim's spec.
func ValidateClaim(at check.Field, spec *resourcev1.ResourceClaimSpec) {
	validateTags(at, resourcev1.Validate_ResourceClaimSpec, spec, nil)
	at, devices, names := at.Child("devices"), spec.Devices, namesIn(spec)
	for at, request := range within(at.Child("requests"), devices.Requests, resourcev1.DeviceRequestsMaxSize) {
		validateRequest(at, request)
	}
	for at, constraint := range within(at.Child("constraints"), devices.Constraints, resourcev1.DeviceConstraintsMaxSize) {
		names.validateList(at.Child("requests"), constraint.Requests)
		if constraint.MatchAttribute == nil && constraint.DistinctAttribute == nil {
			at.Required("needs matchAttribute or distinctAttribute")
		}
	}
	for at, config := range within(at.Child("config"), devices.Config, resourcev1.DeviceConfigMaxSize) {
		names.validateList(at.Child("requests"), config.Requests)
		validateConfig(at, config.DeviceConfiguration)
	}
}

func validateRequest(at check.Field, request resourcev1.DeviceRequest) {
	at.Child("name").DNSLabel(request.Name)
	switch r := request.Exactly; {
	case r == nil && len(request.FirstAvailable) == 0:
		at.Required("needs exactly or firstAvailable")
	case r != nil && len(request.FirstAvailable) > 0:
		at.Invalid(field.OmitValueType{}, "exactly and firstAvailable exclude each other")
	case r != nil:
		at.Child("exactly", "deviceClassName").Needs(r.DeviceClassName, validation.IsDNS1123Subdomain)
		validateChoice(at.Child("exactly"), resourcev1.DeviceSubRequest{
			Selectors: r.Selectors, AllocationMode: r.AllocationMode, Count: r.Count, Tolerations: r.Tolerations,
		})
	default:
		for at, choice := range within(at.Child("firstAvailable"), request.FirstAvailable, resourcev1.FirstAvailableDeviceRequestMaxSize) {
			at.Child("name").DNSLabel(choice.Name)
			validateChoice(at, choice)
		}
	}
}

func validateChoice(at check.Field, r resourcev1.DeviceSubRequest) {
	validateSelectors(at.Child("selectors"), r.Selectors)
	if r.AllocationMode == resourcev1.DeviceAllocationModeExactCount {
		check.Positive(at.Child("count"), &r.Count)
	}
	if r.AllocationMode == resourcev1.DeviceAllocationModeAll && r.Count != 0 {
		at.Child("count").Invalid(r.Count, "must be left out when allocationMode is All")
	}
	at.Child("tolerations").AtMost(len(r.Tolerations), resourcev1.DeviceTolerationsMaxLength)
	for at, toleration := range within(at.Child("tolerations"), r.Tolerations, resourcev1.DeviceTolerationsMaxLength) {
		if toleration.Operator == resourcev1.DeviceTolerationOpEqual {
			at.Child("value").LabelValue(toleration.Value)
		}
		if toleration.Operator == resourcev1.DeviceTolerationOpExists && toleration.Value != "" {
			at.Child("value").Invalid(toleration.Value, "Exists takes no value")
		}
	}
}

// requestNames holds REQUEST and REQUEST/SUBREQUEST for each of a claim's requests.
type requestNames map[string]bool

func namesIn(spec *resourcev1.ResourceClaimSpec) requestNames {
	names := requestNames{}
	for _, request := range spec.Devices.Requests {
		names[request.Name] = true
		for _, choice := range request.FirstAvailable {
			names[request.Name+"/"+choice.Name] = true
		}
	}
	return names
}

func (n requestNames) validate(at check.Field, name string) {
	for part := range strings.SplitSeq(name, "/") {
		at.DNSLabel(part)
	}
	if !n[name] {
		at.Invalid(name, "is not a request in the claim")
	}
}

func (n requestNames) validateList(at check.Field, names []string) {
	for at, name := range within(at, names, resourcev1.DeviceRequestsMaxSize) {
		n.validate(at, name)
	}
}
