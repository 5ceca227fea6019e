package differential

import (
	"reflect"
	"slices"
	"strings"
)

const malformed = "B_ad/ %."

// mutator makes the edits that each spoil, or change, one field of an object.
type mutator struct {
	schemas
	kind  string
	edits []edit
	// opened are the types whose absent fields have been tried. One place for each type is enough.
	opened map[*schema]bool
}

// sharedTypes are in many kinds, and are mutated to their full depth only in those named.
var sharedTypes = map[string][]string{
	"ObjectMeta": {"ConfigMap", "Boat"},
	"PodSpec":    {"Pod", "PodTemplate"},
	"JobSpec":    {"Job", "CronJob"},
}

func (m *mutator) shallow(s *schema) bool {
	thorough, shared := sharedTypes[s.name]
	return shared && !slices.Contains(thorough, m.kind)
}

func (m *mutator) add(at path, old any, values ...any) {
	for _, value := range values {
		if !reflect.DeepEqual(value, old) {
			m.edits = append(m.edits, edit{at, value})
		}
	}
}

// present mutates a field that the object has.
func (m *mutator) present(at path, value any, s *schema) {
	s = m.resolve(s)
	m.add(at, value, nil)
	switch v := value.(type) {
	case string:
		if v != "" && v[0] >= '0' && v[0] <= '9' {
			m.add(at, v, "", "x", "0", "-1", "1500u", "3", "101%", "9Gi")
		} else {
			m.add(at, v, "", "x", malformed, "*", strings.Repeat("a", 64), strings.Repeat("a", 300))
		}
		m.add(at, v, s.Enum...)
	case bool:
		m.add(at, v, !v)
	case float64:
		m.add(at, v, -1., 0., v+1, 200000., 2000000001.)
	case list:
		m.add(at, v, list{})
		if len(v) > 0 {
			m.add(at.and(len(v)), nil, v[0])
		}
		if dig[string](v, 0) != "" {
			m.add(at.and(len(v)), nil, "*")
		}
		for i, item := range v {
			m.present(at.and(i), item, s.Items)
		}
	case object:
		m.add(at, v, object{})
		m.fields(at, v, s)
	}
}

func (m *mutator) fields(at path, o object, s *schema) {
	if s.name == "ObjectMeta" {
		m.metadata(at, o)
	}
	if s.name == "ObjectMeta" && m.shallow(s) {
		return
	}
	for _, name := range sortedKeys(o) {
		switch field, declared := s.Properties[name]; {
		case len(at) == 0 && (name == "kind" || name == "apiVersion"), name == "managedFields", name == "resourceVersion":
		case m.shallow(s) && dig[list](o[name]) != nil:
			m.add(at.and(name), o[name], nil, m.least(field))
		case declared:
			m.present(at.and(name), o[name], field)
		default:
			m.present(at.and(name), o[name], s.AdditionalProperties)
			for _, key := range []string{malformed, "", "x", "hugepages-2Mi", "example.com/x"} {
				m.add(at.and(key), o[key], o[name])
			}
		}
	}
	first := !m.opened[s]
	m.opened[s] = true
	for _, name := range sortedKeys(s.Properties) {
		switch _, has := o[name]; {
		case has, name == "managedFields", name == "resourceVersion", name == "generateName":
		case m.shallow(s):
			m.add(at.and(name), nil, m.least(s.Properties[name]))
		case first:
			m.add(at.and(name), nil, m.absent(s.Properties[name])...)
		}
	}
}

// absent returns values for a field that the object lacks, which between them reach each field below it.
func (m *mutator) absent(s *schema) (values list) {
	switch s = m.resolve(s); {
	case s.scalars() != nil:
		return s.scalars()
	case s.Type == "array":
		for _, item := range m.absent(s.Items) {
			values = append(values, list{item})
		}
		return values
	case s.AdditionalProperties != nil:
		for _, value := range m.absent(s.AdditionalProperties) {
			values = append(values, object{"cpu": value})
		}
		return append(values, object{malformed: m.least(s.AdditionalProperties)})
	case s.name == "ObjectMeta":
		return list{object{"name": "x"}, object{"labels": object{"x": "x"}}, object{"labels": object{malformed: "x"}}}
	}
	least := dig[object](m.least(s))
	if values = (list{object{}}); len(least) > 0 {
		values = append(values, least)
	}
	if m.opened[s] || m.shallow(s) {
		return values
	}
	m.opened[s] = true
	for _, name := range sortedKeys(s.Properties) {
		for _, value := range m.absent(s.Properties[name]) {
			if !reflect.DeepEqual(value, least[name]) {
				values = append(values, edited(least, set(value, name)))
			}
		}
	}
	return values
}

// metadata makes the edits of metadata whose answer depends on the kind.
func (m *mutator) metadata(at path, o object) {
	m.add(at.and("name"), o["name"], nil, "A_b", "a.b", "a:b", "1a", strings.Repeat("a", 60), strings.Repeat("a", 64))
	m.add(at.and("finalizers"), nil, list{"bare"}, list{"example.com/hold"})
	m.add(at.and("generation"), nil, 5)
	for _, field := range []string{"labels", "annotations"} {
		m.add(at.and(field).and("x"), nil, "x")
		m.add(at.and(field).and(malformed), nil, "x")
	}
	m.add(at.and("labels"), o["labels"], nil)
}
