package rest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/kinds"
)

// answer sends one object in the form that was asked for.
func (c *call) answer(code int, object kinds.Object) error {
	shaped, err := c.shapeOne(object)
	if err != nil {
		return err
	}
	return send(c.w, c.r, c.form.media, code, shaped)
}

func (c *call) shapeOne(object kinds.Object) (runtime.Object, error) {
	switch c.form.shape {
	case asTable:
		return c.table([]kinds.Object{object}, metav1.ListMeta{ResourceVersion: object.GetResourceVersion()})
	case asMetadata:
		return c.metadataOf(object), nil
	case asMetadataList:
		return nil, notAcceptable("you requested PartialObjectMetadataList, but the requested object is not a list")
	}
	return object, nil
}

func (c *call) shapeList(objects []kinds.Object, listMeta metav1.ListMeta) (runtime.Object, error) {
	switch c.form.shape {
	case asTable:
		return c.table(objects, listMeta)
	case asMetadata:
		return nil, notAcceptable("you requested PartialObjectMetadata, but the requested object is a list")
	case asMetadataList:
		list := &metav1.PartialObjectMetadataList{TypeMeta: c.shapeType(asMetadataList), ListMeta: listMeta}
		for _, object := range objects {
			list.Items = append(list.Items, *c.metadataOf(object))
		}
		return list, nil
	}
	return listOf(c.target.Kind, objects, listMeta)
}

func listOf(kind *kinds.Kind, objects []kinds.Object, listMeta metav1.ListMeta) (runtime.Object, error) {
	list, items := kind.NewList(), make([]runtime.Object, len(objects))
	for i, object := range objects {
		if kind.Custom == nil {
			// The list says what its items are.
			object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		}
		items[i] = object
	}
	header, err := meta.ListAccessor(list)
	if err != nil {
		return nil, err
	}
	header.SetResourceVersion(listMeta.ResourceVersion)
	header.SetContinue(listMeta.Continue)
	header.SetRemainingItemCount(listMeta.RemainingItemCount)
	return list, meta.SetList(list, items)
}

func (c *call) shapeType(shape string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: c.form.shapeVersion, Kind: shape}
}

func (c *call) metadataOf(object kinds.Object) *metav1.PartialObjectMetadata {
	partial := meta.AsPartialObjectMetadata(object)
	partial.TypeMeta = c.shapeType(asMetadata)
	if carriers := c.target.Kind.Carriers; carriers != nil {
		partial.Annotations = maps.Clone(partial.Annotations)
		maps.DeleteFunc(partial.Annotations, func(name, _ string) bool { return slices.Contains(carriers, name) })
	}
	return partial
}

func (c *call) table(objects []kinds.Object, listMeta metav1.ListMeta) (*metav1.Table, error) {
	kind := c.target.BodyKind()
	table := &metav1.Table{TypeMeta: c.shapeType(asTable), ListMeta: listMeta, ColumnDefinitions: kind.Columns, Rows: make([]metav1.TableRow, len(objects))}
	include := metav1.IncludeObjectPolicy(c.query.Get("includeObject"))
	if include != "" && include != metav1.IncludeMetadata && include != metav1.IncludeObject && include != metav1.IncludeNone {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("includeObject must be None, Metadata or Object, not %q", include))
	}
	for i, object := range objects {
		row := &table.Rows[i]
		row.Cells = kind.Cells(object)
		var err error
		if include == metav1.IncludeObject {
			row.Object.Raw, err = json.Marshal(object)
		} else if include != metav1.IncludeNone {
			row.Object.Raw, err = json.Marshal(c.metadataOf(object))
		}
		if err != nil {
			return nil, err
		}
	}
	return table, nil
}
