// Package questions asks the other services what only they know, or can do: their settings, a node's
// rules, and the containers of a new node.
package questions

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/pki"
)

// Desk knows the services that are connected to this gateway. Its zero value is ready.
type Desk struct {
	wherryv1.UnimplementedQuestionServiceServer

	mu sync.Mutex
	// present has the newest connection first.
	present []*Attendee
}

// Attendee is one running service.
type Attendee struct {
	pki.Subject
	Host      string
	AddsNodes bool

	questions chan question
	gone      chan struct{}
}

type question struct {
	*wherryv1.AnswerResponse
	answer chan *wherryv1.AnswerRequest
}

// Answer implements wherryv1.QuestionServiceServer.
func (d *Desk) Answer(stream wherryv1.QuestionService_AnswerServer) error {
	ctx := stream.Context()
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	a := &Attendee{Host: first.GetIntroduction().GetHost(), questions: make(chan question), gone: make(chan struct{})}
	a.Subject, _ = pki.Caller(ctx)
	// Whoever adds a node is given its join token.
	if _, isAgent := a.AgentOf(); isAgent {
		a.AddsNodes = first.GetIntroduction().GetAddsNodes()
	}
	d.arrive(a)
	defer d.leave(a)

	answers := make(chan *wherryv1.AnswerRequest)
	go receive(stream, answers)
	waiting := map[string]question{}
	for {
		select {
		case q := <-a.questions:
			waiting[q.GetId()] = q
			if err := stream.Send(q.AnswerResponse); err != nil {
				return err
			}
		case answer, open := <-answers:
			if !open {
				return nil
			}
			if q, asked := waiting[answer.GetId()]; asked {
				q.answer <- answer
				delete(waiting, answer.GetId())
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func receive(stream wherryv1.QuestionService_AnswerServer, answers chan<- *wherryv1.AnswerRequest) {
	defer close(answers)
	for {
		answer, err := stream.Recv()
		if err != nil {
			return
		}
		select {
		case answers <- answer:
		case <-stream.Context().Done():
			return
		}
	}
}

// arrive replaces a connection from the same process, which may not have been seen to be dead yet.
func (d *Desk) arrive(a *Attendee) {
	d.mu.Lock()
	defer d.mu.Unlock()
	others := slices.DeleteFunc(d.present, func(old *Attendee) bool { return old.Name == a.Name && old.Host == a.Host })
	d.present = append([]*Attendee{a}, others...)
}

func (d *Desk) leave(a *Attendee) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.present = slices.DeleteFunc(d.present, func(other *Attendee) bool { return other == a })
	close(a.gone)
}

// Present returns the services that match, by name and then the newest first.
func (d *Desk) Present(matches func(*Attendee) bool) []*Attendee {
	d.mu.Lock()
	defer d.mu.Unlock()
	found := slices.DeleteFunc(slices.Clone(d.present), func(a *Attendee) bool { return !matches(a) })
	slices.SortStableFunc(found, func(a, b *Attendee) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// Is matches the replicas of one service.
func Is(subject pki.Subject) func(*Attendee) bool {
	return func(a *Attendee) bool { return a.Name == subject.Name }
}

// Ask returns the service's answer, or why there is none.
func (a *Attendee) Ask(ctx context.Context, asked *wherryv1.AnswerResponse) (*wherryv1.AnswerRequest, error) {
	asked.Id = rand.Text()
	q := question{asked, make(chan *wherryv1.AnswerRequest, 1)}
	for questions := a.questions; ; {
		select {
		case questions <- q:
			questions = nil
		case answer := <-q.answer:
			if answer.GetError() != "" {
				return nil, errors.New(answer.GetError())
			}
			return answer, nil
		case <-a.gone:
			return nil, errors.New("it went away before it had answered")
		case <-ctx.Done():
			return nil, errors.New("it did not answer in time")
		}
	}
}
