// Package audit records each request as one audit.k8s.io/v1 Event, in as much detail as a policy
// asks for. An event travels in its request's context, so that any stage can add to it.
package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

const (
	// objectsKey lists the objects of a request whose path names none, such as /apply.
	objectsKey = "wherry.dev/objects"
	// truncatedKey says that something was too large for the event.
	truncatedKey = "audit.k8s.io/truncated"
	decisionKey  = "authorization.k8s.io/decision"
	reasonKey    = "authorization.k8s.io/reason"
	// maxListed bounds that list, in bytes.
	maxListed = 64 << 10
)

// Request is what is known of a request before its caller is.
type Request struct {
	Verb, URI, Path   string
	Source, UserAgent string
	// Object is nil if the path names none.
	Object *auditv1.ObjectReference
	// Lasting marks a watch or a stream. Its event is written when it starts, not hours later.
	Lasting bool
}

// Entry is the event of a request that is under way.
type Entry struct {
	log     *Log
	request Request

	mu          sync.Mutex
	event       auditv1.Event
	objects     map[auditv1.ObjectReference]bool
	listedBytes int
	listed      []auditv1.ObjectReference
	// forbidden is the first right that was lacking.
	forbidden string
	written   bool
}

type entryKey struct{}

// Begin starts a request's event, and returns the context that carries it.
func (l *Log) Begin(ctx context.Context, request Request) (context.Context, *Entry) {
	e := &Entry{log: l, request: request, event: auditv1.Event{
		TypeMeta: metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "Event"},
		AuditID:  uuid.NewUUID(), RequestReceivedTimestamp: metav1.NowMicro(),
		Verb: request.Verb, RequestURI: request.URI, ObjectRef: request.Object,
		SourceIPs: []string{request.Source}, UserAgent: request.UserAgent,
	}}
	return context.WithValue(ctx, entryKey{}, e), e
}

func edit(ctx context.Context, change func(*Entry)) {
	if e, ok := ctx.Value(entryKey{}).(*Entry); ok {
		e.mu.Lock()
		defer e.mu.Unlock()
		change(e)
	}
}

// Identify records who has made the request that ctx belongs to.
func Identify(ctx context.Context, user authenticationv1.UserInfo) {
	edit(ctx, func(e *Entry) { e.event.User, e.event.Level = user, e.log.policy.level(user, e.request) })
}

// Impersonate records whom the caller has asked to be.
func Impersonate(ctx context.Context, user authenticationv1.UserInfo) {
	if user.Size() > 4*maxText {
		user = authenticationv1.UserInfo{Username: clip(user.Username)}
		Annotate(ctx, truncatedKey, "true")
	}
	edit(ctx, func(e *Entry) { e.event.ImpersonatedUser = &user })
}

// Annotate adds a note to the event of the request that ctx belongs to, if there is one.
func Annotate(ctx context.Context, key, value string) {
	edit(ctx, func(e *Entry) { e.annotate(key, value) })
}

func (e *Entry) annotate(key, value string) {
	if e.event.Annotations == nil {
		e.event.Annotations = map[string]string{}
	}
	e.event.Annotations[key] = value
}

// Concern records an object that the request is about, where its path does not say.
func Concern(ctx context.Context, verb string, object auditv1.ObjectReference) {
	clipAll(&object)
	edit(ctx, func(e *Entry) {
		// A rule that names a resource holds for it by whichever route.
		if e.event.Level == auditv1.LevelNone && e.request.Object == nil && e.log.policy.level(e.event.User, Request{Verb: verb, Object: &object}) != auditv1.LevelNone {
			e.event.Level = auditv1.LevelMetadata
		}
		switch ref := e.event.ObjectRef; {
		case ref != nil:
			// A creation's name is in its body.
			if e.event.Verb == "create" && ref.Name == "" && ref.Resource == object.Resource {
				ref.Name = object.Name
			}
		case e.objects[object], object.Name == "":
		case e.listedBytes+object.Size() > maxListed:
			e.annotate(truncatedKey, "true")
		default:
			if e.objects == nil {
				e.objects = map[auditv1.ObjectReference]bool{}
			}
			e.objects[object], e.listed, e.listedBytes = true, append(e.listed, object), e.listedBytes+object.Size()
		}
	})
}

// Refuse records why the request has failed.
func Refuse(ctx context.Context, status metav1.Status) {
	edit(ctx, func(e *Entry) {
		e.event.ResponseStatus = &metav1.Status{Status: status.Status, Code: status.Code, Reason: status.Reason}
		switch {
		case !e.request.confidential(), status.Code == http.StatusUnauthorized, status.Code == http.StatusTooManyRequests:
			e.event.ResponseStatus.Message = clip(status.Message)
		case status.Code == http.StatusForbidden:
			// The whole message may quote the body.
			e.event.ResponseStatus.Message = e.forbidden
		}
	})
}

// Allow records that the request has a right that it needs, and through which binding.
func Allow(ctx context.Context, reason string) {
	edit(ctx, func(e *Entry) {
		if e.forbidden == "" {
			e.annotate(decisionKey, "allow")
			e.annotate(reasonKey, reason)
		}
	})
}

// Forbid records that the request lacks a right, whatever others it has.
func Forbid(ctx context.Context, refusal error) {
	edit(ctx, func(e *Entry) {
		e.forbidden = cmp.Or(e.forbidden, clip(refusal.Error()))
		e.annotate(decisionKey, "forbid")
		e.annotate(reasonKey, "")
	})
}

// End writes the event, unless that has been done. code counts if the request was not refused.
func (e *Entry) End(code int) { e.finish(auditv1.StageResponseComplete, code) }

// Started writes the event of a lasting request that has been let in.
func (e *Entry) Started(code int) { e.finish(auditv1.StageResponseStarted, code) }

func (e *Entry) finish(stage auditv1.Stage, code int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.event.Level == "" {
		e.event.Level = e.log.policy.level(e.event.User, e.request)
	}
	if e.written || e.event.Level == auditv1.LevelNone {
		return
	}
	e.written = true
	if e.event.ResponseStatus == nil {
		e.event.ResponseStatus = &metav1.Status{Code: int32(code)}
	}
	if len(e.listed) > 0 {
		listed, _ := json.Marshal(e.listed) // Strings always encode.
		e.annotate(objectsKey, string(listed))
	}
	e.event.Stage, e.event.StageTimestamp = stage, metav1.NewMicroTime(time.Now())
	e.event.RequestURI, e.event.UserAgent = clip(e.event.RequestURI), clip(e.event.UserAgent)
	if ref := e.event.ObjectRef; ref != nil {
		clipAll(ref)
	}
	e.event.Verb = clip(e.event.Verb)
	e.log.write(&e.event)
}

// maxText bounds text that a caller has chosen, so that a few requests cannot push all others out.
const maxText = 2048

func clip(text string) string {
	if len(text) > maxText {
		return text[:maxText] + "..."
	}
	return text
}

func clipAll(ref *auditv1.ObjectReference) {
	for _, part := range []*string{&ref.APIGroup, &ref.APIVersion, &ref.Resource, &ref.Subresource, &ref.Namespace, &ref.Name} {
		*part = clip(*part)
	}
}
