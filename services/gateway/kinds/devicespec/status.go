package devicespec

import (
	"path"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

func results(status *resourcev1.ResourceClaimStatus) []resourcev1.DeviceRequestAllocationResult {
	if status.Allocation == nil {
		return nil
	}
	return status.Allocation.Devices.Results
}

// DefaultStatus fills in what a claim's status leaves out.
func DefaultStatus(status *resourcev1.ResourceClaimStatus) {
	for _, result := range results(status) {
		defaultTolerations(result.Tolerations)
	}
}

func isAllocated(status *resourcev1.ResourceClaimStatus, device resourcev1.AllocatedDeviceStatus) bool {
	return slices.ContainsFunc(results(status), func(r resourcev1.DeviceRequestAllocationResult) bool {
		return r.Driver == device.Driver && r.Pool == device.Pool && r.Device == device.Device && string(ptr.Deref(r.ShareID, "")) == ptr.Deref(device.ShareID, "")
	})
}

// PrepareStatus keeps of a write to a claim's status what such a write may change.
func PrepareStatus(c, old *resourcev1.ResourceClaim) {
	c.Spec = old.Spec
	for i := range results(&c.Status) {
		results(&c.Status)[i].SkipNodeOperations = nil // Gate: DRAOptionalNodeOperations.
	}
	// A device's status goes when the device is given up.
	c.Status.Devices = slices.DeleteFunc(c.Status.Devices, func(device resourcev1.AllocatedDeviceStatus) bool {
		return isAllocated(&old.Status, device) && !isAllocated(&c.Status, device)
	})
}

// ValidateStatus checks a write to a claim's status.
func ValidateStatus(at check.Field, c, old *resourcev1.ResourceClaim) {
	at, status := at.Child("status"), &c.Status
	validateTags(at, resourcev1.Validate_ResourceClaimStatus, status, &old.Status)
	if status.Allocation != nil && old.Status.Allocation == nil {
		validateAllocation(at.Child("allocation"), status.Allocation, namesIn(&c.Spec))
	}
	for at, user := range within(at.Child("reservedFor"), status.ReservedFor, resourcev1.ResourceClaimReservedForMaxSize) {
		at.Child("resource").Present(user.Resource)
		at.Child("name").Present(user.Name)
		at.Child("uid").Present(string(user.UID))
	}
	isNew := func(user resourcev1.ResourceClaimConsumerReference) bool {
		return !slices.Contains(old.Status.ReservedFor, user)
	}
	if len(status.ReservedFor) > 0 && status.Allocation == nil {
		at.Child("reservedFor").Forbidden("the claim has no devices yet")
	} else if c.DeletionTimestamp != nil && slices.ContainsFunc(status.ReservedFor, isNew) {
		at.Child("reservedFor").Forbidden("the claim is being deleted")
	}
	for i, device := range status.Devices {
		at := at.Child("devices").Index(i)
		if !isAllocated(status, device) {
			at.Invalid(path.Join(device.Driver, device.Pool, device.Device), "is not one of the claim's devices")
		}
		validateDeviceStatus(at, device)
	}
}

func validateAllocation(at check.Field, allocation *resourcev1.AllocationResult, names requestNames) {
	if allocation.NodeSelector != nil {
		podspec.ValidateNodeSelector(at.Child("nodeSelector"), allocation.NodeSelector)
	}
	for at, result := range within(at.Child("devices", "results"), allocation.Devices.Results, resourcev1.AllocationResultsMaxSize) {
		names.validate(at.Child("request"), result.Request)
		at.Child("device").DNSLabel(result.Device)
		validateBinding(at, result.BindingConditions, result.BindingFailureConditions)
	}
	for at, config := range within(at.Child("devices", "config"), allocation.Devices.Config, 2*resourcev1.DeviceConfigMaxSize) {
		names.validateList(at.Child("requests"), config.Requests)
		validateConfig(at, config.DeviceConfiguration)
	}
}

func validateDeviceStatus(at check.Field, device resourcev1.AllocatedDeviceStatus) {
	at.Child("driver").DriverName(device.Driver)
	validatePool(at.Child("pool"), device.Pool)
	at.Child("device").DNSLabel(device.Device)
	at.Child("conditions").AtMost(len(device.Conditions), resourcev1.AllocatedDeviceStatusMaxConditions)
	at.Child("conditions").Conditions(device.Conditions)
	if device.Data != nil && len(device.Data.Raw) > 0 {
		validateDocument(at.Child("data"), device.Data.Raw)
	}
	network := ptr.Deref(device.NetworkData, resourcev1.NetworkDeviceData{})
	for at, address := range within(at.Child("networkData", "ips"), network.IPs, resourcev1.NetworkDeviceDataMaxIPs) {
		at.Add(validation.IsValidInterfaceAddress(at.Path(), address)...)
	}
}
