package custom

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"wherry.dev/wherry/services/gateway/kinds"
)

func (v *servedVersion) printed() []apiextensionsv1.CustomResourceColumnDefinition {
	if len(v.spec.AdditionalPrinterColumns) > 0 {
		return v.spec.AdditionalPrinterColumns
	}
	return []apiextensionsv1.CustomResourceColumnDefinition{
		{Name: "Age", Type: "date", Description: "The time since the object was created.", JSONPath: ".metadata.creationTimestamp"},
	}
}

func (v *servedVersion) columns() []metav1.TableColumnDefinition {
	columns := []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name", Description: "The object's name."}}
	for _, c := range v.printed() {
		columns = append(columns, metav1.TableColumnDefinition{
			Name: c.Name, Type: c.Type, Format: c.Format, Priority: c.Priority, Description: cmp.Or(c.Description, "The value at "+c.JSONPath),
		})
	}
	return columns
}

// cells leaves empty whatever cannot be read, so that a bad path spoils no more than its column.
func (v *servedVersion) cells(object kinds.Object) []any {
	row := make([]any, 1+len(v.printed()))
	row[0] = object.GetName()
	// A converter holds the state of its paths, so it cannot be shared. With an error, it has the
	// columns before the bad one.
	converter, _ := tableconvertor.New(v.printed())
	if whole, err := own(object).whole(); err == nil {
		if table, err := converter.ConvertToTable(context.Background(), &unstructured.Unstructured{Object: whole}, nil); err == nil {
			copy(row, table.Rows[0].Cells)
		}
	}
	return row
}

func (v *servedVersion) fields(object kinds.Object) fields.Set {
	set := fields.Set{}
	for _, selectable := range v.spec.SelectableFields {
		text := ""
		if value, found, _ := unstructured.NestedFieldNoCopy(own(object).Content, steps(selectable.JSONPath)...); found && value != nil {
			text = fmt.Sprint(value)
		}
		set[strings.TrimPrefix(selectable.JSONPath, ".")] = text
	}
	return set
}
