// Package past reads what the log remembers of objects: their versions, their histories, and how they
// stood at some moment. It authorizes nothing.
package past

import (
	"bytes"
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/delta"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/store"
)

// Name reads like "deployment/web".
func Name(kind *kinds.Kind, name string) string { return strings.ToLower(kind.Kind) + "/" + name }

// Versions are an object on the two sides of a change. Before is nil for a creation, and After for
// a deletion.
type Versions struct{ Before, After kinds.Object }

// VersionsOf decodes a change.
func VersionsOf(kind *kinds.Kind, change store.Change) (v Versions, err error) {
	if change.PrevRevision != 0 {
		if v.Before, err = codec.FromBody(kind, change.PrevBody, change.PrevRevision); err != nil {
			return v, err
		}
	}
	if !change.Deleted {
		v.After, err = codec.FromBody(kind, change.Body, change.Revision)
	}
	return v, err
}

// Latest returns the side that there is, or the later of the two.
func (v Versions) Latest() kinds.Object { return cmp.Or(v.After, v.Before) }

// Edits returns the fields that a change has altered, other than the status and the finalizers,
// which are what controllers keep. The values of a Secret are among them.
func (v Versions) Edits() []delta.Field {
	return slices.DeleteFunc(delta.Between(Intent(v.Before), Intent(v.After)), func(field delta.Field) bool {
		return len(field.Path) > 1 && field.Path.Overlaps(delta.Path{"metadata", "finalizers"})
	})
}

// Whole returns a copy of an object as a document, or nil for none.
func Whole(object kinds.Object) delta.Document {
	if object == nil {
		return nil
	}
	// Whatever has been decoded from the store can be converted.
	document, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
	return document
}

// YAML writes a document as kubectl does. Its library goes by way of JSON, and fails on some control characters.
func YAML(document delta.Document) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(document), encoder.Close())
	return text.Bytes(), err
}

// bookkeeping are the annotations that only repeat or count what the rest of an object says.
var bookkeeping = []string{
	corev1.LastAppliedConfigAnnotation, "deprecated.daemonset.template.generation",
	"deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history",
	"deployment.kubernetes.io/desired-replicas", "deployment.kubernetes.io/max-replicas",
}

// Intent returns what somebody asks for with an object: all but its status and the server's bookkeeping.
func Intent(object kinds.Object) delta.Document {
	document := Whole(object)
	delete(document, "status")
	metadata, _ := document["metadata"].(delta.Document)
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		delete(metadata, field)
	}
	annotations, _ := metadata["annotations"].(delta.Document)
	for _, name := range bookkeeping {
		delete(annotations, name)
	}
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	return document
}

// Conceal replaces the values in a Secret's document with a note, which says whether they differ
// from those in an earlier one, if there is one. Its annotations go too: tools copy the whole
// Secret into them.
func Conceal(secret, earlier delta.Document) {
	metadata, _ := secret["metadata"].(delta.Document)
	earlierMetadata, _ := earlier["metadata"].(delta.Document)
	conceal(secret["data"], earlier["data"])
	conceal(metadata["annotations"], earlierMetadata["annotations"])
}

func conceal(now, earlier any) {
	values, _ := now.(delta.Document)
	were, _ := earlier.(delta.Document)
	for key, value := range values {
		values[key] = "(hidden)"
		if was, had := were[key]; had && !reflect.DeepEqual(was, value) {
			values[key] = "(hidden, changed)"
		}
	}
}
