package trace

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"
)

// Export is a request to a collector's /v1/traces, in OTLP's JSON. That is not protobuf's own JSON,
// whose ids would be in base64, so the generated types cannot write it.
type Export struct {
	ResourceSpans []resourceSpans `json:"resourceSpans"`
}

type (
	resourceSpans struct {
		Resource   resource     `json:"resource"`
		ScopeSpans []scopeSpans `json:"scopeSpans"`
	}
	resource struct {
		Attributes []attribute `json:"attributes"`
	}
	scopeSpans struct {
		Scope scope  `json:"scope"`
		Spans []span `json:"spans"`
	}
	scope struct {
		Name string `json:"name"`
	}
	span struct {
		TraceID      string      `json:"traceId"`
		SpanID       string      `json:"spanId"`
		ParentSpanID string      `json:"parentSpanId,omitempty"`
		Name         string      `json:"name"`
		Kind         int         `json:"kind"`
		Start        int64       `json:"startTimeUnixNano,string"`
		End          int64       `json:"endTimeUnixNano,string"`
		Attributes   []attribute `json:"attributes"`
		Status       status      `json:"status,omitzero"`
	}
	status struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	attribute struct {
		Key   string `json:"key"`
		Value value  `json:"value"`
	}
	value struct {
		String *string `json:"stringValue,omitempty"`
		Int    string  `json:"intValue,omitempty"`
		Bool   *bool   `json:"boolValue,omitempty"`
	}
)

const (
	kindInternal = 1
	statusError  = 2
)

// OTLP returns a span for each step, which lasts from its parent to itself. The root lasts until the
// latest step. Ids depend on the trace alone, so a second export of it has the same.
func (t Trace) OTLP() Export {
	spans := make([]span, len(t.Steps))
	times := map[string]time.Time{}
	id := func(size int, step string) string {
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", t.Steps[0].Revision, t.Steps[0].Time.UnixNano(), step))
		return hex.EncodeToString(sum[:size])
	}
	for i, s := range t.Steps {
		times[s.ID] = s.Time
		spans[i] = span{
			TraceID: id(16, ""), SpanID: id(8, s.ID), Name: s.Object + " " + string(s.Verb), Kind: kindInternal,
			Start: s.Time.UnixNano(), End: s.Time.UnixNano(), Attributes: s.attributes(),
		}
		if s.Parent != "" {
			spans[i].ParentSpanID, spans[i].Start = id(8, s.Parent), min(times[s.Parent].UnixNano(), spans[i].End)
		}
		if s.Verb == Warning {
			spans[i].Status = status{statusError, s.Summary}
		}
		spans[0].End = max(spans[0].End, spans[i].End)
	}
	return Export{[]resourceSpans{{
		Resource:   resource{[]attribute{{"service.name", value{String: new("wherry")}}}},
		ScopeSpans: []scopeSpans{{scope{"wherry.dev/trace"}, spans}},
	}}}
}

func (s Step) attributes() []attribute {
	attributes := []attribute{
		{"wherry.revision", value{Int: strconv.FormatInt(s.Revision, 10)}},
		{"wherry.cause", value{Int: strconv.FormatInt(s.Cause, 10)}},
		{"wherry.critical", value{Bool: &s.Critical}},
		{"wherry.inferred", value{Bool: &s.Inferred}},
	}
	for _, text := range [][2]string{
		{"wherry.actor", s.Actor}, {"wherry.object", s.Object}, {"wherry.summary", s.Summary},
		{"k8s.namespace.name", s.Namespace}, {"k8s.node.name", s.Node},
	} {
		if text[1] != "" {
			attributes = append(attributes, attribute{text[0], value{String: &text[1]}})
		}
	}
	return attributes
}
