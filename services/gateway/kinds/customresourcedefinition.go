package kinds

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	crdconfiguration "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

type definition = apiextensionsv1.CustomResourceDefinition

// CustomResourceDefinition adds a kind to the API. Package custom serves it.
var CustomResourceDefinition = define(Kind{
	GroupVersionKind:   apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"),
	Plural:             "customresourcedefinitions",
	ShortNames:         []string{"crd", "crds"},
	Categories:         []string{"api-extensions"},
	VersionRequired:    true,
	IgnoresPropagation: true,
	Types:              crdconfiguration.NewTypeConverter,
	Columns: columns{
		nameColumn,
		text("Scope", "Whether its objects are in namespaces."),
		text("Versions", "The versions that are served."),
		createdColumns[1],
		wide(text("Group", "The API group.")),
		wide(text("Kind", "The kind that it defines.")),
		wide(text("ShortNames", "What else kubectl accepts for it.")),
		wide(boolean("Established", "Whether the kind is being served.")),
	},
}, rules[definition]{
	list:           &apiextensionsv1.CustomResourceDefinitionList{},
	bareFinalizers: true,
	defaults:       defaultDefinition,
	prepare:        prepareDefinition,
	validate: func(at check.Field, d, old *definition) {
		if old == nil {
			at.Add(crdvalidation.ValidateCustomResourceDefinition(context.Background(), unversioned(at, d))...)
		} else {
			at.Add(crdvalidation.ValidateCustomResourceDefinitionUpdate(context.Background(), unversioned(at, d), unversioned(at, old))...)
		}
	},
	parts: map[string]part[definition]{"status": {
		func(d, old *definition) { d.Spec = old.Spec },
		func(at check.Field, d, old *definition) {
			at.Add(crdvalidation.ValidateUpdateCustomResourceDefinitionStatus(context.Background(), unversioned(at, d), unversioned(at, old))...)
		},
	}},
	changed:   func(d, old *definition) bool { return !equality.Semantic.DeepEqual(d.Spec, old.Spec) },
	terminate: terminateDefinition,
	cells:     definitionCells,
})

func definitionCells(d *definition) []any {
	var versions []string
	for _, v := range d.Spec.Versions {
		if v.Served && v.Storage {
			versions = append(versions, v.Name+"(storage)")
		} else if v.Served {
			versions = append(versions, v.Name)
		}
	}
	slices.Sort(versions)
	return []any{
		d.Name, string(d.Spec.Scope), joined(versions, ""), d.CreationTimestamp.UTC().Format(time.RFC3339),
		d.Spec.Group, d.Spec.Names.Kind, joined(d.Spec.Names.ShortNames, ""), apihelpers.IsCRDConditionTrue(d, apiextensionsv1.Established),
	}
}

func defaultDefinition(d *definition) {
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(d)
	if hook := d.Spec.Conversion.Webhook; hook != nil && hook.ClientConfig == nil && hook.ConversionReviewVersions == nil {
		d.Spec.Conversion.Webhook = nil
	}
}

func prepareDefinition(d, old *definition) {
	d.Status = *new(ptr.Deref(old, definition{})).Status.DeepCopy()
	if stored, err := apihelpers.GetCRDStorageVersion(d); err == nil && !slices.Contains(d.Status.StoredVersions, stored) {
		d.Status.StoredVersions = append(d.Status.StoredVersions, stored)
	}
}

// unversioned returns the form that the validation library takes.
func unversioned(at check.Field, d *definition) *apiextensions.CustomResourceDefinition {
	converted, d := &apiextensions.CustomResourceDefinition{}, d.DeepCopy()
	for i, v := range d.Spec.Versions {
		// The library reports a missing schema, and can panic on an empty one.
		if v.Schema != nil && v.Schema.OpenAPIV3Schema == nil {
			d.Spec.Versions[i].Schema = nil
		}
	}
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(d, converted, nil); err != nil {
		at.Child("spec").Invalid("", err.Error())
	}
	// The library reports a schema that is not structural, and panics if it has to look up fields in one.
	if isUnstructured(converted.Spec.Validation) {
		converted.Spec.SelectableFields = nil
	}
	for i, v := range converted.Spec.Versions {
		if isUnstructured(cmp.Or(v.Schema, converted.Spec.Validation)) {
			converted.Spec.Versions[i].SelectableFields = nil
		}
	}
	return converted
}

func isUnstructured(written *apiextensions.CustomResourceValidation) bool {
	if written == nil {
		return false
	}
	_, err := structuralschema.NewStructural(written.OpenAPIV3Schema)
	return err != nil
}

func terminateDefinition(d *definition) {
	if !slices.Contains(d.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer) {
		d.Finalizers = append(d.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer)
	}
	apihelpers.SetCRDCondition(d, apiextensionsv1.CustomResourceDefinitionCondition{
		Type: apiextensionsv1.Terminating, Status: apiextensionsv1.ConditionTrue,
		Reason: "InstanceDeletionPending", Message: "the definition goes once its objects have",
	})
}
