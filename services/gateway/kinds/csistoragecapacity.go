package kinds

import (
	storagev1 "k8s.io/api/storage/v1"

	"wherry.dev/wherry/services/internal/check"
)

// CSIStorageCapacity says how much storage of a class some nodes can reach.
var CSIStorageCapacity = define(Kind{
	GroupVersionKind: storagev1.SchemeGroupVersion.WithKind("CSIStorageCapacity"),
	Plural:           "csistoragecapacities",
	Namespaced:       true,
	VersionRequired:  true,
	Columns:          createdColumns,
}, rules[storagev1.CSIStorageCapacity]{
	list: &storagev1.CSIStorageCapacityList{},
	validate: func(at check.Field, c, old *storagev1.CSIStorageCapacity) {
		at.Child("nodeTopology").Selector(c.NodeTopology)
		at.Child("storageClassName").DNSSubdomain(c.StorageClassName)
		at.Child("capacity").NotNegativeQuantity(c.Capacity)
		if old != nil {
			at.Child("nodeTopology").Immutable(c.NodeTopology, old.NodeTopology)
			at.Child("storageClassName").Immutable(c.StorageClassName, old.StorageClassName)
		}
	},
	cells: func(c *storagev1.CSIStorageCapacity) []any { return createdCells(c) },
})
