// Package kinds holds what the gateway knows about each kind of object: a file per kind, and a
// line in All. Routing, discovery, OpenAPI and the write pipeline derive from these values.
package kinds

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Object is an API object that has Kubernetes' protobuf form.
type Object interface {
	metav1.Object
	runtime.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// Kind is one kind of object. Every function is set, except where a comment allows nil.
type Kind struct {
	schema.GroupVersionKind
	Plural     string
	ShortNames []string
	Categories []string
	Namespaced bool
	// Subresources are the names below an object's path, such as status, scale and log.
	Subresources []string
	// CreateOnUpdate lets a PUT create an object that does not exist.
	CreateOnUpdate bool
	// ReturnDeleted answers a completed deletion with the object, and not with a Status.
	ReturnDeleted bool
	// VersionRequired refuses a PUT of an object that has no resourceVersion.
	VersionRequired bool
	// OrphansByDefault leaves an object's dependents behind, unless the deletion names a policy.
	OrphansByDefault bool
	// IgnoresPropagation deletes an object in the background, whatever is asked for its dependents.
	IgnoresPropagation bool
	// Unowned has, by subresource, a field such as "metadata.labels" that a write there cannot change
	// and so does not come to own, beyond the spec or the status that every such write leaves alone.
	Unowned map[string]string
	// StatusAlone says that a write to the status leaves the metadata as it is, as well as the spec.
	StatusAlone bool
	// Carriers are annotations that stand for fields, and so are no part of the bare metadata.
	Carriers []string

	// Stored is nil, except in a kind that is another version or group of a stored one. ToStored
	// and FromStored then convert at the store's edge, and leave their argument as it is.
	Stored               *Kind
	ToStored, FromStored func(Object) Object
	// Loaded, if not nil, restores what the protobuf form of an object leaves out.
	Loaded func(Object)

	// Custom is nil for a built-in kind. Singular is empty if it is the kind in lower case.
	Custom   Custom
	Singular string
	// Types is nil, except in a built-in kind whose merge schema client-go does not have.
	Types func(*runtime.Scheme) managedfields.TypeConverter
	// Transient marks a kind that is never stored, and has the verbs that it takes. One that can only
	// be created has no functions but New, Default and Validate.
	Transient []string

	// New returns an empty object, with its apiVersion and kind set.
	New func() Object
	// NewList returns an empty list, likewise.
	NewList func() runtime.Object

	// Default fills in what the sender left out. It is idempotent.
	Default func(Object)
	// SetRequester, if not nil, records in a new object who asked for it, before Prepare.
	SetRequester func(Object, authenticationv1.UserInfo)
	// Prepare sets what the server decides in a defaulted object: the status of a new one, the
	// generation, and whatever a write to this subresource may not change or leave out. old is nil
	// for a create. The uid, timestamps and resourceVersion are already settled.
	Prepare func(object, old Object, subresource string)
	// Validate returns every fault of a prepared object, its metadata included.
	Validate func(object, old Object, subresource string) field.ErrorList
	// Warnings returns what the sender of a valid object should know: what is deprecated, and what
	// has no effect in Wherry. It is for writes to the object itself, and not to a subresource.
	Warnings func(object, old Object) []string

	// Allocate, if not nil, gives a valid object the unique values that it lacks, and refuses those
	// it asks for that another object has. taken reports whether another object holds a claim.
	Allocate func(object Object, taken func(claim string) bool) field.ErrorList
	// Claims, if not nil, names the unique values that an object holds, such as "nodeport/30080".
	Claims func(Object) []string

	// Fields returns the values that a field selector can test, beyond metadata.name and
	// metadata.namespace. It returns the same keys for every object.
	Fields func(Object) fields.Set
	// Columns head the table that kubectl prints, and Cells returns an object's row.
	Columns []metav1.TableColumnDefinition
	Cells   func(Object) []any

	// Scale and SetReplicas are not nil for a kind that has the scale subresource.
	Scale       func(Object) (*autoscalingv1.Scale, error)
	SetReplicas func(Object, int32)
	// ReplicasPath is the field that SetReplicas sets, or nil for spec.replicas.
	ReplicasPath []string

	// GracePeriod, if not nil, returns how many seconds an object has to shut down in when it is
	// deleted. asked is what the request said, or nil.
	GracePeriod func(object Object, asked *int64) int64
	// Terminate is not nil for a kind whose objects hold others. The first request to delete one only
	// marks it, and Terminate then starts the emptying.
	Terminate func(Object)
	// Held, if not nil, reports whether something other than metadata.finalizers keeps an object
	// from being removed.
	Held func(Object) bool
}

// GroupResource returns the kind's group and plural name.
func (k *Kind) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Plural}
}

// Resource returns the name that store keys and the feed use: "pods", "deployments.apps".
func (k *Kind) Resource() string {
	if k.Stored != nil {
		return k.Stored.Resource()
	}
	return k.GroupResource().String()
}
