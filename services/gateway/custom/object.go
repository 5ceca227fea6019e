package custom

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"
)

// The fields of an Object's stored form. Metadata comes first, as in every built-in kind.
const (
	metadataField = 1
	contentField  = 2
)

// Object is an object of any custom kind.
type Object struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// Content is every field but apiVersion, kind and metadata.
	Content map[string]any
	// strays are the unknown fields of the metadata, and the repeated ones anywhere, as last decoded.
	strays []error
}

// DeepCopyObject implements runtime.Object.
func (o *Object) DeepCopyObject() runtime.Object { return o.deepCopy() }

func (o *Object) deepCopy() *Object {
	return &Object{TypeMeta: o.TypeMeta, ObjectMeta: *o.ObjectMeta.DeepCopy(), Content: runtime.DeepCopyJSON(o.Content)}
}

// typed returns the content with the apiVersion and kind. It shares its values with the object.
func (o *Object) typed() map[string]any {
	fields := map[string]any{"apiVersion": o.APIVersion, "kind": o.Kind}
	maps.Copy(fields, o.Content)
	return fields
}

// whole is typed with the metadata too.
func (o *Object) whole() (fields map[string]any, err error) {
	fields = o.typed()
	fields["metadata"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&o.ObjectMeta)
	return fields, err
}

// MarshalJSON implements json.Marshaler.
func (o *Object) MarshalJSON() ([]byte, error) {
	fields := o.typed()
	fields["metadata"] = &o.ObjectMeta
	return json.Marshal(fields)
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *Object) UnmarshalJSON(data []byte) error {
	var content map[string]any
	repeated, err := strictjson.UnmarshalStrict(data, &content, strictjson.DisallowDuplicateFields)
	if err != nil {
		return err
	}
	var header metav1.PartialObjectMetadata
	unknown, err := strictjson.UnmarshalStrict(data, &header, strictjson.DisallowUnknownFields)
	if err != nil {
		return err
	}
	*o = Object{header.TypeMeta, header.ObjectMeta, bare(content), repeated}
	for _, stray := range unknown {
		if at, ok := errors.AsType[strictjson.FieldError](stray); ok && strings.HasPrefix(at.FieldPath(), "metadata.") {
			o.strays = append(o.strays, stray)
		}
	}
	return nil
}

func bare(fields map[string]any) map[string]any {
	if fields == nil {
		return map[string]any{}
	}
	maps.DeleteFunc(fields, func(name string, _ any) bool { return name == "apiVersion" || name == "kind" || name == "metadata" })
	return fields
}

// Marshal returns the stored form: the metadata as protobuf, and the rest as JSON.
func (o *Object) Marshal() ([]byte, error) {
	metadata, err := o.ObjectMeta.Marshal()
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(o.typed())
	message := protowire.AppendBytes(protowire.AppendTag(nil, metadataField, protowire.BytesType), metadata)
	return protowire.AppendBytes(protowire.AppendTag(message, contentField, protowire.BytesType), content), err
}

// Unmarshal undoes Marshal.
func (o *Object) Unmarshal(message []byte) error {
	parts := map[protowire.Number][]byte{}
	for len(message) > 0 {
		number, _, tag := protowire.ConsumeTag(message)
		value, length := protowire.ConsumeBytes(message[max(tag, 0):])
		if tag < 0 || length < 0 {
			return errors.New("it is not a custom object's stored form")
		}
		parts[number], message = value, message[tag+length:]
	}
	var content map[string]any
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(parts[contentField], &content); err != nil {
		return fmt.Errorf("reading its content: %w", err)
	}
	o.APIVersion, _ = content["apiVersion"].(string)
	o.Content = bare(content)
	return o.ObjectMeta.Unmarshal(parts[metadataField])
}

// List is a list of any custom kind.
type List struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []*Object `json:"items"`
}

// MarshalJSON writes even an empty continue, as Kubernetes does for custom kinds: untyped clients index it.
func (l *List) MarshalJSON() ([]byte, error) {
	type metadata struct {
		metav1.ListMeta
		Continue string `json:"continue"`
	}
	return json.Marshal(struct {
		metav1.TypeMeta
		Metadata metadata  `json:"metadata"`
		Items    []*Object `json:"items"`
	}{l.TypeMeta, metadata{l.ListMeta, l.Continue}, l.Items})
}

// DeepCopyObject implements runtime.Object.
func (l *List) DeepCopyObject() runtime.Object {
	copied := &List{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for _, item := range l.Items {
		copied.Items = append(copied.Items, item.deepCopy())
	}
	return copied
}
