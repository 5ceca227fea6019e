package kinds

import (
	"fmt"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"wherry.dev/wherry/services/internal/check"
)

// CSINode lists the drivers of volumes on a node.
var CSINode = define(Kind{
	GroupVersionKind: storagev1.SchemeGroupVersion.WithKind("CSINode"),
	Plural:           "csinodes",
	StatusAlone:      true,
	ReturnDeleted:    true,
	VersionRequired:  true,
	Columns:          columns{nameColumn, integer("Drivers", "How many drivers the node has."), ageColumn},
}, rules[storagev1.CSINode]{
	list:     &storagev1.CSINodeList{},
	prepare:  func(n, _ *storagev1.CSINode) { n.Status = storagev1.CSINodeStatus{} }, // Gate: CSIVolumeHealth.
	validate: validateCSINode,
	parts: map[string]part[storagev1.CSINode]{
		"status": {prepare: func(n, old *storagev1.CSINode) {
			n.Spec, n.Status = old.Spec, old.Status
		}},
	},
	cells: func(n *storagev1.CSINode) []any { return []any{n.Name, int64(len(n.Spec.Drivers)), age(n)} },
})

const maxCSINodeID = 256

func validateCSINode(at check.Field, n, old *storagev1.CSINode) {
	names := check.Unique[string]{}
	for i, driver := range n.Spec.Drivers {
		at := at.Child("spec", "drivers").Index(i)
		at.Child("name").DriverName(driver.Name)
		names.Add(at.Child("name"), driver.Name)
		if at.Child("nodeID").Present(driver.NodeID) && len(driver.NodeID) > maxCSINodeID {
			at.Child("nodeID").Invalid(driver.NodeID, fmt.Sprintf("may have %d characters at most", maxCSINodeID))
		}
		if driver.Allocatable != nil {
			check.NotNegative(at.Child("allocatable", "count"), driver.Allocatable.Count)
		}
		keys := check.Unique[string]{}
		for _, key := range driver.TopologyKeys {
			at.Present(key)
			at.QualifiedName(key)
			keys.Add(at, key)
		}
		if old != nil && slices.ContainsFunc(old.Spec.Drivers, func(was storagev1.CSINodeDriver) bool {
			return was.Name == driver.Name && (was.NodeID != driver.NodeID || !slices.Equal(was.TopologyKeys, driver.TopologyKeys))
		}) {
			at.Root().Child("spec", "drivers").Invalid(driver, apivalidation.FieldImmutableErrorMsg)
		}
	}
}
