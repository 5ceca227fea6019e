package codec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/manifest"
)

// Media is an encoding that clients may send and ask for.
type Media string

// The encodings of the Kubernetes API.
const (
	JSON     = Media(runtime.ContentTypeJSON)
	YAML     = Media(runtime.ContentTypeYAML)
	Protobuf = Media(runtime.ContentTypeProtobuf)
)

// protobufMagic starts a protobuf body, before the envelope that names its kind.
var protobufMagic = []byte("k8s\x00")

// Message is anything that can be decoded from protobuf as well as from JSON.
type Message interface {
	runtime.Object
	Unmarshal([]byte) error
}

// Decode reads data into an empty message, whose apiVersion and kind say what is expected. It
// returns the unknown and repeated fields, which the caller may refuse, warn of or ignore.
func Decode(media Media, data []byte, into Message) (oddities []error, err error) {
	return decode(media, data, into, false)
}

// decode is Decode, where a body may have to name its apiVersion and kind.
func decode(media Media, data []byte, into Message, named bool) (oddities []error, err error) {
	want := into.GetObjectKind().GroupVersionKind()
	defer into.GetObjectKind().SetGroupVersionKind(want)
	var got schema.GroupVersionKind
	switch media {
	case Protobuf:
		got, err = decodeProtobuf(data, into)
	case YAML:
		if data, oddities, err = manifest.ToJSON(data); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		fallthrough
	case JSON:
		var more []error
		more, err = strictjson.UnmarshalStrict(data, into)
		oddities, got = append(oddities, more...), into.GetObjectKind().GroupVersionKind()
	}
	if mismatch := checkType(got, want); mismatch != nil {
		return nil, mismatch
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s in version %q cannot be handled as a %s: %v", want.Kind, want.Version, want.Kind, manifest.Locate(data, err)))
	}
	if named && got != want {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("an object of a custom kind has to have its apiVersion, %s, and its kind, %s", want.GroupVersion(), want.Kind))
	}
	return oddities, nil
}

func checkType(got, want schema.GroupVersionKind) error {
	// Options belong to every API group, and are sent under the name of any.
	anyGroup := want.Group == metav1.GroupName
	if !anyGroup && !got.GroupVersion().Empty() && got.GroupVersion() != want.GroupVersion() {
		return apierrors.NewBadRequest(fmt.Sprintf("the API version in the data (%s) does not match the expected API version (%s)", got.GroupVersion(), want.GroupVersion()))
	}
	if cmp.Or(got.Kind, want.Kind) != want.Kind {
		return apierrors.NewBadRequest(fmt.Sprintf("the body is a %s, and this path takes a %s; POST /apply takes any kind", got.Kind, want.Kind))
	}
	return nil
}

func decodeProtobuf(data []byte, into Message) (schema.GroupVersionKind, error) {
	data, ok := bytes.CutPrefix(data, protobufMagic)
	if !ok {
		return schema.GroupVersionKind{}, errors.New("the body does not start as Kubernetes' protobuf does")
	}
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(data); err != nil {
		return schema.GroupVersionKind{}, err
	}
	return schema.FromAPIVersionAndKind(envelope.APIVersion, envelope.Kind), into.Unmarshal(envelope.Raw)
}

// Encode returns an object, whose apiVersion and kind are set, as a client reads it.
func Encode(media Media, object runtime.Object) ([]byte, error) {
	switch media {
	case Protobuf:
		return encodeProtobuf(object)
	case YAML:
		return yaml.Marshal(object)
	default:
		data, err := json.Marshal(object)
		return append(data, '\n'), err
	}
}

func encodeProtobuf(object runtime.Object) ([]byte, error) {
	apiVersion, kind := object.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	message, ok := object.(interface{ Marshal() ([]byte, error) })
	if !ok {
		return nil, fmt.Errorf("a %s has no protobuf form", kind)
	}
	raw, err := message.Marshal()
	if err != nil {
		return nil, err
	}
	envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: apiVersion, Kind: kind}, Raw: raw}
	data := make([]byte, len(protobufMagic)+envelope.Size())
	_, err = envelope.MarshalToSizedBuffer(data[copy(data, protobufMagic):])
	return data, err
}

// DecodeObject is Decode for an object of a kind.
func DecodeObject(media Media, data []byte, kind *kinds.Kind) (kinds.Object, []error, error) {
	object := kind.New()
	oddities, err := decode(media, data, object, kind.Custom != nil)
	if err != nil || kind.Custom == nil {
		return object, oddities, err
	}
	unknown, err := kind.Custom.Prune(object)
	if err != nil {
		return nil, nil, apierrors.NewBadRequest(fmt.Sprintf("%s in version %q cannot be handled as a %[1]s: %[3]v", kind.Kind, kind.Version, err))
	}
	return object, append(oddities, unknown...), nil
}
