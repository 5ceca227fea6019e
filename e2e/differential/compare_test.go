package differential

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// difference is one place in which two answers disagree.
type difference struct {
	place  string
	values both[any]
}

// outline returns what has to agree in an answer. Wherry words its own messages, so of a refusal
// that is the reason, the object, and the type and field of each cause. Where people search
// for the words or programs match on them, verbatim adds the message and every warning.
func outline(a answer, verbatim bool) object {
	o := object{"code": a.code, "type": a.header.Get("Content-Type"), "body": a.body}
	var oddities list
	for _, warning := range slices.Sorted(slices.Values(a.header.Values("Warning"))) {
		if verbatim || strings.Contains(warning, `"unknown field`) || strings.Contains(warning, `"duplicate field`) || strings.Contains(warning, "already set in map") {
			oddities = append(oddities, warning)
		}
	}
	if a.ok() {
		o["warnings"] = oddities
		return o
	}
	if verbatim {
		o["message"] = dig[string](a.body, "message")
	}
	causes := object{}
	for _, cause := range dig[list](a.body, "details", "causes") {
		causes[fmt.Sprint(dig[string](cause, "field"), ":", strings.TrimPrefix(dig[string](cause, "reason"), "FieldValue"))] = true
	}
	delete(o, "body")
	o["causes"], o["reason"] = causes, dig[string](a.body, "reason")
	for _, detail := range []string{"name", "group", "kind"} {
		o[detail] = dig[string](a.body, "details", detail)
	}
	return o
}

// What a server draws at random, or reads from its clock.
var (
	random   = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|kube-api-access-\w{5}|generated-\w{5}`)
	address  = regexp.MustCompile(`^10\.96\.\d+\.\d+$`)
	portPair = regexp.MustCompile(`:(\d{5})/`)
	recent   = regexp.MustCompile(`^\d+s( ago)?$`)
	began    = time.Now().Add(-time.Minute)
)

// The samples ask for this address and these node ports. A server allots any other.
const (
	askedAddress             = "10.96.0.77"
	firstAsked, lastAsked    = 30077, 30079
	firstNodePort, nodePorts = 30000, 2768
	// In a dry run the peer allots none, and counts on from the end of the range.
	madeUpPorts = 10
)

// masked hides what has to vary in a value at a place.
func masked(place string, value any) any {
	switch v := value.(type) {
	case float64:
		if strings.HasSuffix(place, "odePort") && v >= firstNodePort && v < firstNodePort+nodePorts+madeUpPorts && (v < firstAsked || v > lastAsked) {
			return "<allotted>"
		}
	case string:
		when, err := time.Parse(time.RFC3339, v)
		switch {
		case err == nil && when.After(began), strings.Contains(place, ".cells[") && recent.MatchString(v):
			return "<now>"
		case strings.Contains(place, ".cells[") && portPair.MatchString(v):
			number, _ := strconv.ParseFloat(portPair.FindStringSubmatch(v)[1], 64)
			return portPair.ReplaceAllString(v, fmt.Sprint(":", masked("nodePort", number), "/"))
		case address.MatchString(v) && v != askedAddress:
			return "<allotted>"
		case v != "" && (place == ".body.metadata.continue" || place == ".body.status.token"), place == ".body.spec.token" && strings.HasPrefix(v, "eyJ"):
			return "<token>"
		}
		return random.ReplaceAllString(v, "<random>")
	}
	return value
}

// comparer finds differences. Each server has its own uids and resourceVersions, so it requires
// that they repeat in one's answers exactly where they repeat in the other's.
type comparer struct {
	counterpart both[map[string]string]
	found       []difference
}

func (c *comparer) compare(outlines both[object]) []difference {
	c.found = nil
	if outlines[peer]["code"] != outlines[wherry]["code"] {
		return []difference{{fmt.Sprint(".code ", outlines[peer]["code"], " ", outlines[wherry]["code"]), both[any]{outlines[peer]["code"], outlines[wherry]["code"]}}}
	}
	c.walk("", outlines[peer], outlines[wherry])
	return c.found
}

func (c *comparer) walk(place string, theirs, ours any) {
	switch t := theirs.(type) {
	case object:
		if o, ok := ours.(object); ok {
			c.walkFields(place, t, o)
			return
		}
	case list:
		if o, ok := ours.(list); ok {
			if strings.HasSuffix(place, ".managedFields") {
				c.walk(place, byManager(t), byManager(o))
				return
			}
			if strings.HasSuffix(place, "esourceRules") && strings.HasPrefix(place, ".body.status") {
				c.walk(place, rightsIn(t), rightsIn(o))
				return
			}
			for i := range max(len(t), len(o)) {
				c.walk(fmt.Sprintf("%s[%d]", place, i), dig[any](t, i), dig[any](o, i))
			}
			return
		}
	default:
		if theirs == ours || masked(place, theirs) == masked(place, ours) {
			return
		}
	}
	c.found = append(c.found, difference{place, both[any]{theirs, ours}})
}

func (c *comparer) walkFields(place string, theirs, ours object) {
	if strings.Contains(place, ".fieldsV1") {
		theirs, ours = withMaskedKeys(theirs), withMaskedKeys(ours)
	}
	all := object{}
	maps.Copy(all, theirs)
	maps.Copy(all, ours)
	for _, name := range sortedKeys(all) {
		t, inTheirs := theirs[name]
		o, inOurs := ours[name]
		identifiers := both[string]{dig[string](t), dig[string](o)}
		switch own := strings.HasSuffix(place, ".metadata") && identifiers[peer] != "" && identifiers[wherry] != ""; {
		case name == "description" && strings.Contains(place, ".columnDefinitions["):
		case own && name == "resourceVersion" && theirs["uid"] == nil:
			// That of a list or a bookmark also counts what happened to other objects.
		case own && (name == "resourceVersion" || name == "uid") && t != o || own && name == "resourceVersion" && len(identifiers[peer]) > 2:
			// Only the peer has stored the object again, if its value is new and Wherry's is not.
			kept := c.counterpart[peer][identifiers[peer]] == "" && c.counterpart[wherry][identifiers[wherry]] != ""
			if !c.correspond(identifiers) {
				c.found = append(c.found, difference{place + "." + name + map[bool]string{true: " kept"}[kept], both[any]{t, o}})
			}
		case inTheirs != inOurs && t == nil && o == nil:
			c.found = append(c.found, difference{place + "." + name, both[any]{map[bool]string{true: "null"}[inTheirs], map[bool]string{true: "null"}[inOurs]}})
		default:
			c.walk(place+"."+name, t, o)
		}
	}
}

func (c *comparer) correspond(values both[string]) bool {
	agree := true
	for _, s := range sides {
		if c.counterpart[s] == nil {
			c.counterpart[s] = map[string]string{}
		}
		other := values[1-s]
		agree = agree && cmp.Or(c.counterpart[s][values[s]], other) == other
		c.counterpart[s][values[s]] = other
	}
	return agree
}

func withMaskedKeys(fields object) object {
	result := object{}
	for name, value := range fields {
		result[random.ReplaceAllString(name, "<random>")] = value
	}
	return result
}

// byManager undoes the order of managedFields, which goes by the second in which each was written.
func byManager(entries list) object {
	managers := object{}
	for _, entry := range entries {
		key := strings.TrimSuffix(fmt.Sprint(dig[string](entry, "manager"), "/", dig[string](entry, "operation"), "/", dig[string](entry, "subresource")), "/")
		if managers[key] != nil {
			key += "/" + dig[string](entry, "apiVersion")
		}
		managers[key] = entry
	}
	return managers
}

// rightsIn spells out the rules of a review, which come in no order and may be grouped in any way.
func rightsIn(rules list) object {
	rights := object{}
	for _, rule := range rules {
		spelt := []string{""}
		for _, field := range []string{"verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"} {
			var longer []string
			for _, word := range dig[list](rule, field) {
				for _, start := range spelt {
					longer = append(longer, fmt.Sprint(start, word, ":"))
				}
			}
			if longer != nil {
				spelt = longer
			}
		}
		for _, right := range spelt {
			rights[right] = true
		}
	}
	return rights
}
