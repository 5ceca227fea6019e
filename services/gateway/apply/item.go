package apply

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/manifest"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// item is one object of the file.
type item struct{ manifest.Document }

func read(file []byte) ([]*item, error) {
	documents, err := manifest.Read(file)
	switch {
	case errors.Is(err, manifest.ErrTooLarge):
		return nil, apierrors.NewRequestEntityTooLargeError(err.Error())
	case err != nil:
		return nil, apierrors.NewBadRequest(err.Error())
	case len(documents) == 0:
		return nil, apierrors.NewBadRequest("the body holds no object; with curl, send a file with --data-binary @FILE")
	}
	items := make([]*item, len(documents))
	for i, document := range documents {
		items[i] = &item{document}
	}
	return items, nil
}

// exported are the fields that `kubectl get -o yaml` shows and that only the cluster sets.
var exported = [][]string{
	{"metadata", "uid"}, {"metadata", "resourceVersion"}, {"metadata", "generation"}, {"metadata", "selfLink"},
	{"metadata", "creationTimestamp"}, {"metadata", "deletionTimestamp"}, {"metadata", "deletionGracePeriodSeconds"},
	{"metadata", "managedFields"},
	{"metadata", "annotations", corev1.LastAppliedConfigAnnotation},
	{"metadata", "annotations", "deployment.kubernetes.io/revision"},
}

// intent returns what the document asks for, both as written and with its type.
func (it *item) intent(target pipeline.Target) (*unstructured.Unstructured, kinds.Object, error) {
	intent := it.Object.DeepCopy()
	for _, path := range exported {
		unstructured.RemoveNestedField(intent.Object, path...)
	}
	// In a custom kind without that subresource, status is a field like any other.
	if target.Kind.Custom == nil || slices.Contains(target.Kind.Subresources, "status") {
		delete(intent.Object, "status")
	}
	data, err := json.Marshal(intent.Object)
	if err != nil {
		return nil, nil, err
	}
	object := target.Kind.New()
	unknown, err := strictjson.UnmarshalStrict(data, object)
	if custom := target.Kind.Custom; err == nil && custom != nil {
		unknown, err = custom.Prune(object)
	}
	if err != nil {
		if path, advice := it.Mistyped(err); path != "" {
			return nil, nil, badField(path, path+" "+advice)
		}
		return nil, nil, apierrors.NewBadRequest(err.Error())
	}
	if len(unknown) > 0 {
		return nil, nil, unknownFields(unknown)
	}
	if len(intent.GetAnnotations()) == 0 {
		intent.SetAnnotations(nil)
	}
	intent.SetNamespace(target.Namespace)
	if secret, ok := object.(*corev1.Secret); ok && len(secret.StringData) > 0 {
		foldStringData(intent, secret)
	}
	return intent, object, nil
}

func unknownFields(unknown []error) error {
	path := ""
	if first, ok := unknown[0].(interface{ FieldPath() string }); ok {
		path = first.FieldPath()
	}
	return badField(path, runtime.NewStrictDecodingError(unknown).Error()+"; check the spelling and the indentation")
}

// foldStringData moves a Secret's stringData to where it is stored. Otherwise nobody would own the
// keys, and one that left the file would stay in the Secret.
func foldStringData(intent *unstructured.Unstructured, secret *corev1.Secret) {
	data := map[string]any{}
	if written, ok := intent.Object["data"].(map[string]any); ok {
		maps.Copy(data, written)
	}
	for key, value := range secret.StringData {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	intent.Object["data"] = data
	delete(intent.Object, "stringData")
}
