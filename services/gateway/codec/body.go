// Package codec converts objects to and from their stored form and the forms that clients use.
package codec

import (
	"fmt"
	"strconv"

	"wherry.dev/wherry/services/gateway/kinds"
)

// formatProtobuf, as a body's first byte, says that Kubernetes' protobuf form follows.
const formatProtobuf = 1

// ToBody returns an object's stored form. It leaves out the resourceVersion, which is not known
// until the body has been committed.
func ToBody(kind *kinds.Kind, object kinds.Object) (_ []byte, err error) {
	if kind.Custom != nil {
		if object, err = kind.Custom.Convert(object, ""); err != nil {
			return nil, err
		}
	}
	if kind.Stored != nil {
		object = kind.ToStored(object)
	}
	version := object.GetResourceVersion()
	object.SetResourceVersion("")
	defer object.SetResourceVersion(version)
	encoded, err := object.Marshal()
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", object.GetName(), err)
	}
	return append([]byte{formatProtobuf}, encoded...), nil
}

// FromBody returns the object that was stored at revision, or is not stored yet if that is 0.
func FromBody(kind *kinds.Kind, body []byte, revision int64) (kinds.Object, error) {
	if kind.Stored != nil {
		stored, err := FromBody(kind.Stored, body, revision)
		if err != nil {
			return nil, err
		}
		return kind.FromStored(stored), nil
	}
	if len(body) == 0 || body[0] != formatProtobuf {
		return nil, fmt.Errorf("a %s at revision %d is in a format that this gateway does not know", kind.Kind, revision)
	}
	object := kind.New()
	if err := object.Unmarshal(body[1:]); err != nil {
		return nil, fmt.Errorf("decoding a %s at revision %d: %w", kind.Kind, revision, err)
	}
	if kind.Loaded != nil {
		kind.Loaded(object)
	}
	if revision != 0 {
		object.SetResourceVersion(strconv.FormatInt(revision, 10))
	}
	if kind.Custom != nil {
		return kind.Custom.Load(object)
	}
	return object, nil
}
