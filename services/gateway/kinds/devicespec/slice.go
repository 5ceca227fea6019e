package devicespec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// PrepareSlice clears the fields whose feature gates are off by default in Kubernetes 1.37.
func PrepareSlice(s, _ *resourcev1.ResourceSlice) {
	s.Spec.PartitionTypeAttribute = nil // DRAPartitionableDevicesType
	s.Spec.SkipNodeOperations = nil     // DRAOptionalNodeOperations
	for i := range s.Spec.Devices {
		device := &s.Spec.Devices[i]
		device.NodeAllocatableResources = nil // DRANodeAllocatableResources
		for j := range device.ConsumesCounters {
			device.ConsumesCounters[j].CompatibilityGroups = nil // DRADeviceCompatibilityGroups
		}
		for name, a := range device.Attributes {
			a.IntValues, a.BoolValues, a.StringValues, a.VersionValues = nil, nil, nil, nil // DRAListTypeAttributes
			device.Attributes[name] = a
		}
	}
}

// ValidateSlice checks a ResourceSlice.
func ValidateSlice(at check.Field, s, old *resourcev1.ResourceSlice) {
	at, spec := at.Child("spec"), &s.Spec
	validateTags(at, resourcev1.Validate_ResourceSliceSpec, spec, nil)
	at.Child("driver").DriverName(spec.Driver)
	validatePool(at.Child("pool", "name"), spec.Pool.Name)
	check.NotNegative(at.Child("pool", "generation"), &spec.Pool.Generation)
	check.Positive(at.Child("pool", "resourceSliceCount"), &spec.Pool.ResourceSliceCount)
	if old != nil {
		at.Child("driver").Immutable(spec.Driver, old.Spec.Driver)
		at.Child("pool", "name").Immutable(spec.Pool.Name, old.Spec.Pool.Name)
		at.Child("nodeName").Immutable(spec.NodeName, old.Spec.NodeName)
	}
	perDevice := validateFlag(at.Child("perDeviceNodeSelection"), spec.PerDeviceNodeSelection)
	validateOnePlace(at, countPlaces(at, spec.NodeName, spec.NodeSelector, spec.AllNodes)+check.Count(perDevice))
	if selector := spec.NodeSelector; selector != nil && len(selector.NodeSelectorTerms) != 1 {
		at.Child("nodeSelector", "nodeSelectorTerms").Invalid(selector.NodeSelectorTerms, "must have exactly one term")
	}
	if len(spec.Devices) > 0 && len(spec.SharedCounters) > 0 {
		at.Invalid(field.OmitValueType{}, "devices and sharedCounters exclude each other")
	}
	for at, set := range within(at.Child("sharedCounters"), spec.SharedCounters, resourcev1.ResourceSliceMaxCounterSets) {
		at.Child("counters").AtMost(len(set.Counters), resourcev1.ResourceSliceMaxCountersPerCounterSet)
	}

	limit, names := resourcev1.ResourceSliceMaxDevices, check.Unique[string]{}
	if slices.ContainsFunc(spec.Devices, func(d resourcev1.Device) bool { return len(d.Taints)+len(d.ConsumesCounters) > 0 }) {
		limit = resourcev1.ResourceSliceMaxDevicesWithAdvancedFeatures
	}
	at.Child("devices").AtMost(len(spec.Devices), limit)
	for at, device := range within(at.Child("devices"), spec.Devices, limit) {
		names.Add(at, device.Name)
		validateDevice(at, device)
		// Capacity that an update leaves as it was is not judged again.
		if old == nil || !slices.ContainsFunc(old.Spec.Devices, func(was resourcev1.Device) bool {
			return was.Name == device.Name && !check.Differ(was.Capacity, device.Capacity)
		}) {
			validateCapacity(at, device)
		}
		if perDevice {
			validateOnePlace(at, countPlaces(at, device.NodeName, device.NodeSelector, device.AllNodes))
		} else if device.NodeName != nil || device.NodeSelector != nil || device.AllNodes != nil {
			at.Invalid(field.OmitValueType{}, "can only say where it is if perDeviceNodeSelection is true")
		}
	}
}

func validateFlag(at check.Field, flag *bool) bool {
	if flag != nil && !*flag {
		at.Invalid(false, "must be true, or left out")
	}
	return ptr.Deref(flag, false)
}

// countPlaces checks the ways of saying which nodes reach a device, and counts those that are used.
func countPlaces(at check.Field, node *string, selector *corev1.NodeSelector, all *bool) int {
	if node != nil {
		at.Child("nodeName").DNSSubdomain(*node)
	}
	if selector != nil {
		podspec.ValidateNodeSelector(at.Child("nodeSelector"), selector)
	}
	return check.Count(ptr.Deref(node, "") != "", selector != nil, validateFlag(at.Child("allNodes"), all))
}

func validateOnePlace(at check.Field, places int) {
	const rule = "needs exactly one way of choosing nodes, such as nodeName, nodeSelector or allNodes"
	if places == 0 {
		at.Required(rule)
	} else if places > 1 {
		at.Invalid(field.OmitValueType{}, rule)
	}
}

func validateDevice(at check.Field, d resourcev1.Device) {
	at.Child("name").DNSLabel(d.Name)
	if count, limit := len(d.Attributes)+len(d.Capacity), resourcev1.ResourceSliceMaxAttributesAndCapacitiesPerDevice; count > limit {
		at.Invalid(count, fmt.Sprintf("may have %d attributes and capacities at most", limit))
	}
	for name, attribute := range check.Sorted(d.Attributes) {
		validateName(at.Child("attributes"), name)
		at := at.Child("attributes").Key(string(name))
		at.Child("string").Fits(ptr.Deref(attribute.StringValue, ""), resourcev1.DeviceAttributeMaxValueLength)
		if text := attribute.VersionValue; text != nil {
			at.Child("version").Fits(*text, resourcev1.DeviceAttributeMaxValueLength)
			if _, err := version.ParseSemantic(*text); err != nil || strings.HasPrefix(*text, "v") || strings.Contains(*text, " ") {
				at.Child("version").Invalid(*text, "must be a semantic version, such as 1.2.3")
			}
		}
	}
	at.Child("taints").AtMost(len(d.Taints), resourcev1.DeviceTaintsMaxLength)
	for at, taint := range within(at.Child("taints"), d.Taints, resourcev1.DeviceTaintsMaxLength) {
		validateTaint(at, taint)
	}
	for at, use := range within(at.Child("consumesCounters"), d.ConsumesCounters, resourcev1.ResourceSliceMaxDeviceCounterConsumptionsPerDevice) {
		at.Child("counters").AtMost(len(use.Counters), resourcev1.ResourceSliceMaxCountersPerDeviceCounterConsumption)
	}
	validateBinding(at, d.BindingConditions, d.BindingFailureConditions)
}

func validateBinding(at check.Field, conditions, failures []string) {
	seen := check.Unique[string]{}
	for name, list := range check.Sorted(map[string][]string{"bindingConditions": conditions, "bindingFailureConditions": failures}) {
		if len(list) == 0 && len(conditions)+len(failures) > 0 {
			at.Child(name).Invalid(list, "the conditions for binding and for its failure go together")
		}
		for at, condition := range within(at.Child(name), list, resourcev1.BindingConditionsMaxSize) {
			at.QualifiedName(condition)
			if name == "bindingFailureConditions" && slices.Contains(conditions, condition) {
				at.Invalid(condition, "is also in bindingConditions")
			} else {
				seen.Add(at, condition)
			}
		}
	}
}
