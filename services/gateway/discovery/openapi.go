package discovery

import (
	"encoding/json"
	"net/http"
	"strings"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	openapiv3 "github.com/google/gnostic-models/openapiv3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"wherry.dev/wherry/services/gateway/kinds"
)

const openAPIV3Path = "/openapi/v3"

var info = &spec.Info{InfoProps: spec.InfoProps{Title: "Kubernetes", Version: Version}}

// openAPIV2 is one document for all kinds. kubectl needs it only to check a `kind: List`.
func openAPIV2(all []*kinds.Kind) document {
	return withProtobuf("v2", func() ([]byte, error) {
		s, paths := newSchemas(false), map[string]spec.PathItem{}
		for _, kind := range all {
			for _, o := range operationsOf(kind, s) {
				item := paths[o.path]
				*slot(o.method, &item.Get, &item.Post, &item.Put, &item.Patch, &item.Delete, &item.Head, &item.Options) = o.v2()
				paths[o.path] = item
			}
		}
		if s.err != nil {
			return nil, s.err
		}
		definitions := spec.Definitions{}
		for name, definition := range s.definitions {
			definitions[name] = *definition
		}
		return json.Marshal(&spec.Swagger{SwaggerProps: spec.SwaggerProps{
			Swagger: "2.0", Info: info, Paths: &spec.Paths{Paths: paths}, Definitions: definitions,
		}})
	}, openapiv2.ParseDocument)
}

func openAPIV3(gv groupVersion) document {
	return withProtobuf("v3", func() ([]byte, error) {
		s, paths := newSchemas(true), map[string]*spec3.Path{}
		for _, kind := range gv.kinds {
			for _, o := range operationsOf(kind, s) {
				if paths[o.path] == nil {
					paths[o.path] = &spec3.Path{}
				}
				item := paths[o.path]
				*slot(o.method, &item.Get, &item.Post, &item.Put, &item.Patch, &item.Delete, &item.Head, &item.Options) = o.v3()
			}
		}
		if s.err != nil {
			return nil, s.err
		}
		return json.Marshal(&spec3.OpenAPI{
			Version: "3.0.0", Info: info, Paths: &spec3.Paths{Paths: paths}, Components: &spec3.Components{Schemas: s.definitions},
		})
	}, openapiv3.ParseDocument)
}

// openAPIV3Index lists the documents without their hashes, which it would have to build them all
// to know. Clients revalidate by ETag instead.
func openAPIV3Index(versions []groupVersion) document {
	type link struct {
		URL string `json:"serverRelativeURL"`
	}
	type index struct {
		Paths map[string]link `json:"paths"`
	}
	return document{asJSON(func() index {
		paths := map[string]link{}
		for _, gv := range versions {
			paths[strings.TrimPrefix(gv.path(), "/")] = link{openAPIV3Path + gv.path()}
		}
		return index{paths}
	})}
}

// slot returns the field of a path that holds a method's operation.
func slot[T any](method string, get, post, put, patch, remove, head, options *T) *T {
	return map[string]*T{
		http.MethodGet: get, http.MethodPost: post, http.MethodPut: put, http.MethodPatch: patch, http.MethodDelete: remove,
		http.MethodHead: head, http.MethodOptions: options,
	}[method]
}

func (o operation) v2() *spec.Operation {
	result := &spec.Operation{VendorExtensible: o.extensions()}
	result.Consumes, result.Produces = o.consumes, o.produces
	for _, p := range o.parameters() {
		result.Parameters = append(result.Parameters, spec.Parameter{
			ParamProps:   spec.ParamProps{Name: p.name, In: p.in, Description: p.description, Required: p.in == "path"},
			SimpleSchema: spec.SimpleSchema{Type: p.kind},
		})
	}
	if o.request != nil {
		result.Parameters = append(result.Parameters, spec.Parameter{
			ParamProps: spec.ParamProps{Name: "body", In: "body", Required: o.required(), Schema: o.request},
		})
	}
	result.Responses = &spec.Responses{ResponsesProps: spec.ResponsesProps{StatusCodeResponses: map[int]spec.Response{
		o.code(): {ResponseProps: spec.ResponseProps{Description: http.StatusText(o.code()), Schema: o.response}},
	}}}
	return result
}

func (o operation) v3() *spec3.Operation {
	result := &spec3.Operation{VendorExtensible: o.extensions()}
	for _, p := range o.parameters() {
		result.Parameters = append(result.Parameters, &spec3.Parameter{ParameterProps: spec3.ParameterProps{
			Name: p.name, In: p.in, Description: p.description, Required: p.in == "path", Schema: new(spec.Schema).Typed(p.kind, ""),
		}})
	}
	if o.request != nil {
		result.RequestBody = &spec3.RequestBody{RequestBodyProps: spec3.RequestBodyProps{Required: o.required(), Content: content(o.consumes, o.request)}}
	}
	result.Responses = &spec3.Responses{ResponsesProps: spec3.ResponsesProps{StatusCodeResponses: map[int]*spec3.Response{
		o.code(): {ResponseProps: spec3.ResponseProps{Description: http.StatusText(o.code()), Content: content(o.produces, o.response)}},
	}}}
	return result
}

func content(mediaTypes []string, body *spec.Schema) map[string]*spec3.MediaType {
	byType := map[string]*spec3.MediaType{}
	for _, name := range mediaTypes {
		byType[name] = &spec3.MediaType{MediaTypeProps: spec3.MediaTypeProps{Schema: body}}
	}
	return byType
}
