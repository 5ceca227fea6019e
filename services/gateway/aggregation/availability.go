package aggregation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/reach"
	"wherry.dev/wherry/services/gateway/streams"
	"wherry.dev/wherry/services/internal/pki"
)

const (
	openAPIPath = "/openapi/v3"
	// A server that fails its check gets the next one soon, and then at doubling intervals.
	firstRecheck     = 100 * time.Millisecond
	lastRecheck      = 5 * time.Second
	checkEvery       = 30 * time.Second
	checkTimeout     = 5 * time.Second
	maxDocumentBytes = 8 << 20
)

var checker = auth.User{Subject: pki.Subject{Name: "system:kube-aggregator", Groups: []string{auth.Masters}}}

// watch checks a server until it is retired or ctx ends: now and then, and whenever it moves.
func (a *Aggregator) watch(ctx context.Context, s *Server) {
	defer s.transport.CloseIdleConnections()
	source, at := a.Pipeline.Replica, s.registered.Load().Spec.Service
	type whereabouts struct {
		route reach.Route
		err   error
	}
	var last whereabouts
	next := time.NewTimer(checkEvery)
	for pause, due := firstRecheck, true; ; {
		services, endpoints := source.Changed(kinds.Service.Resource()), source.Changed(kinds.EndpointSlice.Resource())
		var now whereabouts
		if now.route, now.err = a.Dialer.Resolve(ctx, at.Namespace, at.Name, *at.Port); !reflect.DeepEqual(now, last) {
			// A kept connection may lead to a pod that has left the Service.
			s.transport.CloseIdleConnections()
			last, pause, due = now, firstRecheck, true
		}
		if due {
			if due = false; a.check(ctx, s, now.err) {
				pause = firstRecheck
				next.Reset(checkEvery)
			} else {
				next.Reset(pause)
				pause = min(2*pause, lastRecheck)
			}
		}
		select {
		case <-services:
		case <-endpoints:
		case <-next.C:
			due = true
		case <-s.retired:
			return
		case <-ctx.Done():
			return
		}
	}
}

// check records whether a server answers, and reports whether all is well. fault is why it has
// no address, or nil.
func (a *Aggregator) check(ctx context.Context, s *Server, fault error) bool {
	described := *s.described.Load()
	if fault == nil {
		var list metav1.APIResourceList
		if fault = s.get(ctx, "/apis/"+described.String(), &list); fault == nil {
			var index struct{ Paths map[string]json.RawMessage }
			described.Resources = list.APIResources
			described.OpenAPI = s.get(ctx, openAPIPath, &index) == nil && index.Paths["apis/"+described.String()] != nil
		}
	}
	described.Stale = fault != nil
	described.OpenAPI = described.OpenAPI && !described.Stale
	if !reflect.DeepEqual(s.described.Swap(&described), &described) {
		a.changed.Raise()
	}
	// That says nothing about the server, which another gateway may be reaching well.
	if errors.Is(fault, streams.ErrNoAgent) || ctx.Err() != nil {
		return false
	}
	err := a.record(ctx, s, conditionOf(fault))
	if err != nil && ctx.Err() == nil {
		slog.Warn("could not record an APIService's availability", "name", s.registered.Load().Name, "error", err)
	}
	return fault == nil && err == nil
}

func (s *Server) get(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+s.host+path, nil)
	if err != nil {
		return err
	}
	request.Header = headersOf(checker)
	request.Header.Set("Accept", "application/json")
	response, err := s.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			err = fmt.Errorf("it answered with status %d", response.StatusCode)
		} else {
			err = json.NewDecoder(io.LimitReader(response.Body, maxDocumentBytes)).Decode(into)
		}
	}
	if err != nil {
		return fmt.Errorf("failing or missing response from %s: %w", request.URL, err)
	}
	return nil
}

func conditionOf(fault error) registrationv1.APIServiceCondition {
	condition := registrationv1.APIServiceCondition{
		Type: registrationv1.Available, Status: registrationv1.ConditionTrue, Reason: "Passed", Message: "all checks passed", LastTransitionTime: metav1.Now(),
	}
	if fault != nil {
		condition.Status, condition.Reason, condition.Message = registrationv1.ConditionFalse, "FailedDiscoveryCheck", strings.ToValidUTF8(fault.Error(), "?")
	}
	if missing, ok := errors.AsType[*reach.NoRouteError](fault); ok {
		condition.Reason = missing.Reason
	}
	return condition
}

func (a *Aggregator) record(ctx context.Context, s *Server, condition registrationv1.APIServiceCondition) error {
	return a.write(ctx, func(tx *pipeline.Tx) error {
		object, err := tx.Get(targetOf(s.registered.Load().Name))
		if stored, _ := object.(*apiService); stored != nil && s.serves(stored) {
			return setCondition(tx, stored, condition)
		}
		return err
	})
}

func setCondition(tx *pipeline.Tx, stored *apiService, condition registrationv1.APIServiceCondition) error {
	target, next := targetOf(stored.Name), stored.DeepCopy()
	target.Subresource = "status"
	helper.SetAPIServiceCondition(next, condition)
	_, err := tx.Update(target, next)
	return err
}
