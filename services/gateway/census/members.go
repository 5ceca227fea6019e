package census

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/health"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/vitals"
)

var silent = fmt.Sprintf("it did not answer within %s", patience)

// member is a service that attends this gateway, or did.
type member struct {
	questions chan question
	gone      chan struct{}
	// left is set before gone is closed.
	left time.Time
}

type question struct {
	metrics bool
	answer  chan<- *wherryv1.Vitals
}

// identify goes by the certificate, so that no node can answer for another.
func identify(caller pki.Subject, replica string) identity {
	if node, ok := caller.AgentOf(); ok {
		return identity{agent, node}
	}
	if node, ok := caller.ProxyOf(); ok {
		return identity{proxy, node}
	}
	if caller.Name == pki.Scheduler.Name {
		return identity{scheduler, replica}
	}
	return identity{controller, replica}
}

// Attend implements wherryv1.VitalsServiceServer.
func (c *Census) Attend(stream wherryv1.VitalsService_AttendServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	caller, _ := pki.Caller(stream.Context())
	who, own := identify(caller, first.GetReplica()), &member{questions: make(chan question), gone: make(chan struct{})}
	c.mu.Lock()
	if c.members == nil {
		c.members = map[identity]*member{}
	}
	c.members[who] = own
	c.mu.Unlock()

	err = own.serve(stream)
	c.mu.Lock()
	defer c.mu.Unlock()
	own.left = time.Now()
	close(own.gone)
	if !errors.Is(err, io.EOF) {
		return err
	}
	if c.members[who] == own {
		delete(c.members, who)
	}
	return nil
}

// serve has one question under way at a time, so nothing piles up behind a service that is stuck.
func (m *member) serve(stream wherryv1.VitalsService_AttendServer) error {
	answers, ended := make(chan *wherryv1.AttendRequest), make(chan error, 1)
	go func() {
		for {
			answer, err := stream.Recv()
			if err != nil {
				ended <- err
				return
			}
			select {
			case answers <- answer:
			case <-stream.Context().Done():
			}
		}
	}()
	var asked question
	var id uint64
	for questions := m.questions; ; {
		select {
		case asked = <-questions:
			questions, id = nil, rand.Uint64()
			if err := stream.Send(&wherryv1.AttendResponse{Question: id, Metrics: asked.metrics}); err != nil {
				return err
			}
		case answer := <-answers:
			if questions == nil && answer.GetQuestion() == id {
				asked.answer <- answer.GetVitals()
				questions = m.questions
			}
		case err := <-ended:
			return err
		}
	}
}

func (m *member) ask(ctx context.Context, metrics bool) (*wherryv1.Vitals, error) {
	answer := make(chan *wherryv1.Vitals, 1)
	for questions := m.questions; ; {
		select {
		case questions <- question{metrics, answer}:
			questions = nil
		case signs := <-answer:
			return signs, nil
		case <-m.gone:
			return nil, fmt.Errorf("its connection broke %s ago", time.Since(m.left).Round(time.Second))
		case <-ctx.Done():
			return nil, errors.New(silent)
		}
	}
}

// own returns the findings of this gateway, and of the services that attend it.
func (c *Census) own(ctx context.Context, metrics bool) []finding {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	asked := time.Now()
	inquiries := []inquiry{func() []finding {
		return []finding{c.judge(identity{gateway, c.Replica}, new(vitals.Signs).Take(metrics), asked)}
	}}
	c.mu.Lock()
	maps.DeleteFunc(c.members, func(_ identity, m *member) bool { return !m.left.IsZero() && asked.Sub(m.left) > missedFor })
	for who, m := range c.members {
		inquiries = append(inquiries, func() []finding {
			signs, err := m.ask(ctx, metrics)
			if err != nil {
				return []finding{down(who, err.Error())}
			}
			return []finding{c.judge(who, signs, asked)}
		})
	}
	c.mu.Unlock()
	return together(inquiries)
}

func (c *Census) judge(who identity, signs *wherryv1.Vitals, asked time.Time) finding {
	found := health.Component{
		Name: who.component, Replica: who.replica, State: health.Healthy,
		Leading: signs.GetLeading(), Queues: signs.GetQueues(), Feeds: map[string]health.Lag{},
	}
	for _, view := range slices.Sorted(maps.Keys(signs.GetCursors())) {
		lag, following := c.Views.Lag(view, signs.GetCursors()[view], asked)
		if found.Feeds[view] = lag; !following {
			found.State, found.Message = health.Lagging, fmt.Sprintf("it needs a new snapshot of the view %s", view)
		} else if lag.Seconds > tolerableLag.Seconds() {
			found.State, found.Message = health.Lagging, fmt.Sprintf("it is over %s behind the view %s", tolerableLag, view)
		}
	}
	return finding{found, signs.GetMetrics()}
}
