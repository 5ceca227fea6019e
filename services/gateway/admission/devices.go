package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// restrictAdminAccess keeps access to devices that others are using to the namespaces marked for it.
func restrictAdminAccess(r request) error {
	at := newAdminAccess(r)
	if at == nil {
		return nil
	}
	namespace, err := pipeline.Peek[*corev1.Namespace](r.tx, kinds.Namespace, "", r.Namespace)
	if err != nil || namespace != nil && namespace.Labels[resourcev1.DRAAdminNamespaceLabelKey] == "true" {
		return err
	}
	return r.invalid(field.Forbidden(at.Child("adminAccess"),
		"admin access to devices requires the `"+resourcev1.DRAAdminNamespaceLabelKey+": true` label on the containing namespace"))
}

// newAdminAccess returns the first request or result that brings admin access with it, or nil.
func newAdminAccess(r request) *field.Path {
	var requests []resourcev1.DeviceRequest
	switch object := r.Object.(type) {
	case *resourcev1.ResourceClaimTemplate:
		requests = object.Spec.Spec.Devices.Requests
	case *resourcev1.ResourceClaim:
		requests = object.Spec.Devices.Requests
		if old, _ := r.Old.(*resourcev1.ResourceClaim); old != nil && old.Status.Allocation == nil && object.Status.Allocation != nil {
			for i, result := range object.Status.Allocation.Devices.Results {
				if ptr.Deref(result.AdminAccess, false) {
					return field.NewPath("status", "allocation", "devices", "results").Index(i)
				}
			}
		}
	}
	i := slices.IndexFunc(requests, func(d resourcev1.DeviceRequest) bool {
		return d.Exactly != nil && ptr.Deref(d.Exactly.AdminAccess, false)
	})
	if i < 0 || r.Old != nil {
		return nil
	}
	return field.NewPath("spec", "devices", "requests").Index(i)
}
