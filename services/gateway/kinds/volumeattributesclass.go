package kinds

import (
	"maps"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"wherry.dev/wherry/services/internal/check"
)

// VolumeAttributesClass holds settings of a volume that can change while it is in use.
var VolumeAttributesClass = define(Kind{
	GroupVersionKind: storagev1.SchemeGroupVersion.WithKind("VolumeAttributesClass"),
	Plural:           "volumeattributesclasses",
	ShortNames:       []string{"vac"},
	ReturnDeleted:    true,
	Columns:          columns{nameColumn, text("DriverName", "The CSI driver that takes the settings."), ageColumn},
}, rules[storagev1.VolumeAttributesClass]{
	list: &storagev1.VolumeAttributesClassList{},
	validate: func(at check.Field, c, old *storagev1.VolumeAttributesClass) {
		at.Child("driverName").Needs(strings.ToLower(c.DriverName), content.IsLabelKey)
		at.Child("parameters").NotEmpty(len(c.Parameters))
		validateParameters(at.Child("parameters"), c.Parameters)
		if old != nil {
			at.Forbid("cannot change", map[string]bool{
				"driverName": c.DriverName != old.DriverName, "parameters": !maps.Equal(c.Parameters, old.Parameters),
			})
		}
	},
	cells: func(c *storagev1.VolumeAttributesClass) []any { return []any{c.Name, c.DriverName, age(c)} },
})
