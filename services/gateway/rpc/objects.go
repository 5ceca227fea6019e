package rpc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/views"
	"wherry.dev/wherry/services/internal/pki"
)

// inFlight is how many of one call's transactions run at once, and so can share a group commit.
const inFlight = 256

// Objects takes the services' writes.
type Objects struct {
	wherryv1.UnimplementedObjectServiceServer

	Pipeline *pipeline.Pipeline
	Views    *views.Views
	Audit    *audit.Log
}

// Commit implements wherryv1.ObjectServiceServer.
func (o *Objects) Commit(ctx context.Context, request *wherryv1.CommitRequest) (*wherryv1.CommitResponse, error) {
	user, followed, err := caller(ctx)
	if err != nil {
		return nil, err
	}
	if request.GetBeginTerm() && len(request.GetTransactions()) != 1 {
		return nil, status.Error(codes.InvalidArgument, "a term begins with exactly one transaction")
	}
	if request.GetBeginTerm() && user.Name != pki.Controller.Name && user.Name != pki.Scheduler.Name {
		return nil, status.Errorf(codes.PermissionDenied, "%q elects no leader", user.Name)
	}
	outcomes := make([]*wherryv1.Outcome, len(request.GetTransactions()))
	var group errgroup.Group
	group.SetLimit(inFlight)
	for i, transaction := range request.GetTransactions() {
		group.Go(func() (err error) {
			pipeline.GrowStack()
			outcomes[i], err = o.commit(ctx, user, request, transaction)
			// The caller's next step is to wait for its cache to get this far.
			o.Views.Flush(followed[0], outcomes[i].GetRevision())
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, asRPCError(err)
	}
	return &wherryv1.CommitResponse{Outcomes: outcomes}, nil
}

func (o *Objects) commit(ctx context.Context, user auth.User, request *wherryv1.CommitRequest, transaction *wherryv1.Transaction) (*wherryv1.Outcome, error) {
	endAudit := o.auditWrites(ctx, user, transaction.GetWrites())
	receipt, err := o.Pipeline.Run(ctx, pipeline.Request{User: user, Reaction: true}, func(tx *pipeline.Tx) error {
		if term := request.GetTerm(); term != 0 {
			if err := tx.RequireTerm(term); err != nil {
				return err
			}
		}
		for _, write := range transaction.GetWrites() {
			if err := o.write(tx, managerOf(user), write); err != nil {
				return err
			}
		}
		if request.GetBeginTerm() {
			return tx.BeginTerm()
		}
		return nil
	})
	endAudit(err)
	outcome := &wherryv1.Outcome{Revision: receipt.Revision}
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		outcome.Refusal, err = refusal.ErrStatus.Marshal()
	}
	return outcome, err
}

// managerOf returns the name under which Kubernetes' own component would own its fields.
func managerOf(user auth.User) string {
	if _, isAgent := user.AgentOf(); isAgent {
		return "kubelet"
	}
	return strings.TrimPrefix(user.Name, "system:")
}

func (o *Objects) write(tx *pipeline.Tx, manager string, write *wherryv1.Write) (err error) {
	target := pipeline.Target{
		Kind: o.Pipeline.Kinds.ByResource(write.GetResource()), Subresource: write.GetSubresource(),
		Namespace: write.GetNamespace(), Name: write.GetName(),
		Manager: manager, Cause: write.GetCause(), Origin: write.GetOrigin(),
	}
	if target.Kind == nil || !target.Served() {
		return apierrors.NewBadRequest(fmt.Sprintf("the gateway does not serve %s/%s", write.GetResource(), write.GetSubresource()))
	}
	switch write.GetVerb() {
	case wherryv1.Verb_VERB_PATCH:
		_, err = tx.Patch(target, types.MergePatchType, write.GetBody())
	case wherryv1.Verb_VERB_DELETE:
		var options metav1.DeleteOptions
		if err := options.Unmarshal(write.GetBody()); err != nil {
			return apierrors.NewBadRequest("decoding DeleteOptions: " + err.Error())
		}
		_, err = tx.Delete(target, options)
	default:
		err = writeObject(tx, target, write)
	}
	return err
}

func writeObject(tx *pipeline.Tx, target pipeline.Target, write *wherryv1.Write) (err error) {
	object := target.BodyKind().New()
	if err := object.Unmarshal(write.GetBody()); err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("decoding a %s: %v", target.BodyKind().Kind, err))
	}
	binding, isBinding := object.(*corev1.Binding)
	event, isEvent := object.(*corev1.Event)
	switch verb := write.GetVerb(); {
	case verb == wherryv1.Verb_VERB_CREATE && isBinding:
		err = tx.Bind(target, binding)
	case verb == wherryv1.Verb_VERB_CREATE && target.Subresource == "":
		_, err = tx.Create(target, object)
	case verb == wherryv1.Verb_VERB_UPDATE && !isBinding:
		_, err = tx.Update(target, object)
	case verb == wherryv1.Verb_VERB_RECORD && isEvent:
		err = tx.Record(target, event)
	default:
		err = apierrors.NewMethodNotSupported(target.Kind.GroupResource(), verb.String())
	}
	return err
}
