package kinds

import (
	"slices"
	"strconv"

	migrationv1 "k8s.io/api/storagemigration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// StorageVersionMigration asks for every object of a resource to be written again.
var StorageVersionMigration = define(Kind{
	GroupVersionKind: migrationv1.SchemeGroupVersion.WithKind("StorageVersionMigration"),
	Plural:           "storageversionmigrations",
	StatusAlone:      true,
	VersionRequired:  true,
	Columns: columns{
		text("Name", nameColumn.Description),
		text("Resource", "The resource that is migrated."),
		text("Status", "How far the migration has come."),
	},
}, rules[migrationv1.StorageVersionMigration]{
	list: &migrationv1.StorageVersionMigrationList{},
	prepare: func(m, old *migrationv1.StorageVersionMigration) {
		m.Status = ptr.Deref(old, migrationv1.StorageVersionMigration{}).Status
	},
	validate: func(at check.Field, m, old *migrationv1.StorageVersionMigration) {
		at = at.Child("spec")
		at.Child("resource", "resource").Needs(m.Spec.Resource.Resource, validation.IsDNS1035Label)
		at.Child("resource", "group").Optional(m.Spec.Resource.Group, validation.IsDNS1123Subdomain)
		if old != nil {
			at.Immutable(m.Spec, old.Spec)
		}
	},
	parts: map[string]part[migrationv1.StorageVersionMigration]{
		"status": {func(m, old *migrationv1.StorageVersionMigration) { m.Spec = old.Spec }, validateMigrationStatus},
	},
	cells: func(m *migrationv1.StorageVersionMigration) []any {
		phase := "Unknown"
		for _, c := range m.Status.Conditions {
			if c.Status == metav1.ConditionTrue {
				phase = c.Type
			}
		}
		return []any{m.Name, m.Spec.Resource.String(), phase}
	},
})

func validateMigrationStatus(at check.Field, m, old *migrationv1.StorageVersionMigration) {
	at, status := at.Child("status"), &m.Status
	if revision, err := strconv.ParseUint(status.ResourceVersion, 10, 64); (err != nil || revision == 0) && status.ResourceVersion != "" {
		at.Child("resourceVersion").Invalid(status.ResourceVersion, "must be a resourceVersion")
	}
	if was := old.Status.ResourceVersion; was != "" {
		at.Child("resourceVersion").Immutable(status.ResourceVersion, was)
	}
	at = at.Child("conditions")
	at.Conditions(status.Conditions)
	has := func(m *migrationv1.StorageVersionMigration, phase migrationv1.MigrationConditionType) bool {
		return slices.ContainsFunc(m.Status.Conditions, func(c metav1.Condition) bool {
			return c.Type == string(phase) && c.Status == metav1.ConditionTrue
		})
	}
	if check.Count(has(m, migrationv1.MigrationRunning), has(m, migrationv1.MigrationSucceeded), has(m, migrationv1.MigrationFailed)) > 1 {
		at.Invalid(status.Conditions, "only one of Running, Succeeded and Failed can be true")
	}
	for _, end := range []migrationv1.MigrationConditionType{migrationv1.MigrationSucceeded, migrationv1.MigrationFailed} {
		if has(old, end) && !has(m, end) {
			at.Invalid(status.Conditions, string(end)+" cannot be taken back")
		}
	}
}
