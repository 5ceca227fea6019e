package discovery

import (
	"net/http"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"wherry.dev/wherry/services/gateway/kinds"
)

var (
	objectTypes = []string{jsonType, "application/yaml", "application/vnd.kubernetes.protobuf"}
	// kubectl makes a strategic merge patch only for a kind that lists it.
	patchTypes = []string{string(types.JSONPatchType), string(types.MergePatchType), string(types.StrategicMergePatchType), string(types.ApplyYAMLPatchType)}
)

// operation is one method on one path, in terms that both versions of OpenAPI can be made from.
type operation struct {
	method, path string
	action       string
	kind         schema.GroupVersionKind
	// options is the struct whose fields are the query parameters.
	options            reflect.Type
	consumes, produces []string
	request, response  *spec.Schema
}

type parameter struct {
	name, in, kind, description string
}

func operationsOf(kind *kinds.Kind, s *schemas) []operation {
	var object, list *spec.Schema
	if kind.Custom != nil {
		object, list = s.ofCustom(kind)
	} else if object = s.ofKind(kind.New(), kind.GroupVersionKind); kind.NewList != nil {
		list = s.ofKind(kind.NewList(), kind.GroupVersion().WithKind(kind.Kind+"List"))
	}
	status := s.ofKind(&metav1.Status{}, corev1.SchemeGroupVersion.WithKind("Status"))

	var all []operation
	add := func(verb, path string, gvk schema.GroupVersionKind, body *spec.Schema) *operation {
		o := s.operation(verb, path, gvk, body)
		if kind.Custom != nil {
			o.produces, o.consumes = forCustom(o.produces), forCustom(o.consumes)
		}
		all = append(all, o)
		return &all[len(all)-1]
	}
	collection := pathOf(kind.GroupVersion()) + "/" + kind.Plural
	verbs := verbsOf(kind)
	if kind.Namespaced {
		if slices.Contains(verbs, "list") {
			add("list", collection, kind.GroupVersionKind, list)
		}
		collection = pathOf(kind.GroupVersion()) + "/namespaces/{namespace}/" + kind.Plural
	}
	item := collection + "/{name}"
	for _, verb := range verbs {
		switch verb {
		case "list":
			add(verb, collection, kind.GroupVersionKind, list)
		case "create":
			add(verb, collection, kind.GroupVersionKind, object)
		case "deletecollection":
			add(verb, collection, kind.GroupVersionKind, status)
		case "get", "update", "patch":
			add(verb, item, kind.GroupVersionKind, object)
		case "delete":
			if deletion := add(verb, item, kind.GroupVersionKind, status); kind.ReturnDeleted {
				deletion.response = object
			}
		}
	}
	for _, sub := range subresourcesOf(kind) {
		if sub.body == nil {
			all = append(all, streamOperations(item+"/"+sub.name, sub)...)
			continue
		}
		body := object
		if sub.kind != kind.GroupVersionKind {
			body = s.ofKind(sub.body, sub.kind)
		}
		for _, verb := range sub.verbs {
			add(verb, item+"/"+sub.name, sub.kind, body)
		}
	}
	return all
}

func streamOperations(path string, sub subresource) (all []operation) {
	action, paths, methods := "connect", []string{path}, []string{http.MethodGet, http.MethodPost}
	switch sub.name {
	case "log":
		action, methods = "get", []string{http.MethodGet}
	case "proxy":
		paths = append(paths, path+"/{path}")
		methods = append(methods, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodHead, http.MethodOptions)
	}
	for _, path := range paths {
		for _, method := range methods {
			all = append(all, operation{
				method: method, path: path, action: action, kind: sub.kind,
				options: reflect.TypeOf(sub.options).Elem(), produces: []string{"*/*"}, response: spec.StringProperty(),
			})
		}
	}
	return all
}

// forCustom leaves out the media types that need a Go type.
func forCustom(mediaTypes []string) []string {
	return slices.DeleteFunc(slices.Clone(mediaTypes), func(name string) bool {
		return name == string(types.StrategicMergePatchType) || strings.HasSuffix(name, "protobuf")
	})
}

func (s *schemas) operation(verb, path string, kind schema.GroupVersionKind, body *spec.Schema) operation {
	o := operation{method: http.MethodGet, path: path, action: verb, kind: kind, produces: objectTypes, response: body}
	switch verb {
	case "get":
		o.options = reflect.TypeFor[metav1.GetOptions]()
	case "list":
		o.options = reflect.TypeFor[metav1.ListOptions]()
	case "create":
		o.method, o.action, o.options = http.MethodPost, "post", reflect.TypeFor[metav1.CreateOptions]()
		o.request, o.consumes = body, objectTypes
	case "update":
		o.method, o.action, o.options = http.MethodPut, "put", reflect.TypeFor[metav1.UpdateOptions]()
		o.request, o.consumes = body, objectTypes
	case "patch":
		o.method, o.options = http.MethodPatch, reflect.TypeFor[metav1.PatchOptions]()
		o.request, o.consumes = s.of(reflect.TypeFor[metav1.Patch]()), patchTypes
	default:
		o.method, o.options = http.MethodDelete, reflect.TypeFor[metav1.DeleteOptions]()
		o.request, o.consumes = s.of(o.options), objectTypes
	}
	return o
}

func (o operation) extensions() spec.VendorExtensible {
	return spec.VendorExtensible{Extensions: spec.Extensions{"x-kubernetes-action": o.action, kindExtension: metav1.GroupVersionKind(o.kind)}}
}

func (o operation) parameters() []parameter {
	var all []parameter
	for _, name := range []string{"namespace", "name"} {
		if strings.Contains(o.path, "{"+name+"}") {
			all = append(all, parameter{name, "path", "string", "The object's " + name + "."})
		}
	}
	if strings.HasSuffix(o.path, "{path}") {
		all = append(all, parameter{"path", "path", "string", "What to ask the server behind the proxy for."})
	}
	all = append(all, queryOf(o.options)...)
	if o.action == "deletecollection" {
		all = append(all, slices.DeleteFunc(queryOf(reflect.TypeFor[metav1.ListOptions]()), func(p parameter) bool {
			return p.name != "labelSelector" && p.name != "fieldSelector"
		})...)
	}
	return all
}

func queryOf(options reflect.Type) []parameter {
	var all []parameter
	for field := range options.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		// Preconditions can be sent only in a body.
		if name == "" || name == "preconditions" {
			continue
		}
		t := field.Type
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		kind := "string"
		if t.Kind() == reflect.Bool {
			kind = "boolean"
		} else if t.Kind() == reflect.Int64 {
			kind = "integer"
		}
		all = append(all, parameter{name, "query", kind, docsOf(options)[name]})
	}
	return all
}

// required reports whether the operation needs its body. A deletion does not.
func (o operation) required() bool { return o.method != http.MethodDelete }

func (o operation) code() int {
	if o.action == "post" {
		return http.StatusCreated
	}
	return http.StatusOK
}
