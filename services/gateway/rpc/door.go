package rpc

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/replica"
)

// door is what every call passes, whichever service it is for: it lets in only the cluster's
// own services, and audits.
type door struct {
	log     *audit.Log
	objects *replica.Replica
}

func (d door) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (answer any, err error) {
	user, err := d.admit(ctx)
	if err == nil && info.FullMethod == wherryv1.ObjectService_Commit_FullMethodName {
		// Each of its writes has an event.
		return handle(ctx, request)
	}
	ctx, entry := beginAudit(ctx, d.log, user, audit.Request{Verb: "post", Path: info.FullMethod})
	if err == nil {
		answer, err = handle(ctx, request)
	}
	endAudit(ctx, entry, err)
	return answer, err
}

func (d door) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	user, err := d.admit(stream.Context())
	ctx, entry := beginAudit(stream.Context(), d.log, user, audit.Request{Verb: "post", Path: info.FullMethod, Lasting: true})
	if err == nil {
		admitted, cancel := d.whileAdmitted(stream.Context())
		defer cancel()
		err = handle(service, auditedStream{stream, admitted, entry})
	}
	endAudit(ctx, entry, err)
	return err
}

type auditedStream struct {
	grpc.ServerStream
	ctx   context.Context
	entry *audit.Entry
}

func (s auditedStream) Context() context.Context { return s.ctx }

func (s auditedStream) SendMsg(message any) error {
	s.entry.Started(http.StatusOK)
	return s.ServerStream.SendMsg(message)
}

func beginAudit(ctx context.Context, log *audit.Log, user auth.User, request audit.Request) (context.Context, *audit.Entry) {
	request.URI, _ = grpc.Method(ctx)
	if from, ok := peer.FromContext(ctx); ok {
		request.Source, _, _ = net.SplitHostPort(from.Addr.String())
	}
	ctx, entry := log.Begin(ctx, request)
	audit.Identify(ctx, user.Info())
	return ctx, entry
}

func endAudit(ctx context.Context, entry *audit.Entry, err error) {
	switch refusal, isRefusal := errors.AsType[*apierrors.StatusError](err); {
	case isRefusal:
		audit.Refuse(ctx, refusal.ErrStatus)
	case status.Code(err) == codes.PermissionDenied:
		audit.Forbid(ctx, err)
		audit.Refuse(ctx, metav1.Status{Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: err.Error()})
	case err != nil:
		audit.Refuse(ctx, apierrors.NewServiceUnavailable(err.Error()).ErrStatus)
	}
	entry.End(http.StatusOK)
}

var verbs = map[wherryv1.Verb]string{
	wherryv1.Verb_VERB_CREATE: "create", wherryv1.Verb_VERB_RECORD: "create", wherryv1.Verb_VERB_UPDATE: "update",
	wherryv1.Verb_VERB_PATCH: "patch", wherryv1.Verb_VERB_DELETE: "delete",
}

// auditWrites starts an event for each write of a transaction, and returns what ends them all.
func (o *Objects) auditWrites(ctx context.Context, user auth.User, writes []*wherryv1.Write) (end func(error)) {
	var ends []func(error)
	for _, write := range writes {
		action := auth.Action{Namespace: write.GetNamespace(), Name: write.GetName(), Subresource: write.GetSubresource()}
		action.Resource, action.Group, _ = strings.Cut(write.GetResource(), ".")
		ctx, entry := beginAudit(ctx, o.Audit, user, audit.Request{Verb: verbs[write.GetVerb()], Object: action.Reference()})
		ends = append(ends, func(err error) { endAudit(ctx, entry, err) })
	}
	return func(err error) {
		for _, end := range ends {
			end(err)
		}
	}
}
