package client

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/service"
)

const attendPause = 200 * time.Millisecond

// Answers is what a service can be asked besides its settings. Any of it may be nil.
type Answers struct {
	Rules func() ([]*wherryv1.ServiceRule, error)
	Nodes NodeAdder
}

// NodeAdder keeps the nodes that have been added to one engine.
type NodeAdder interface {
	Add(context.Context, *wherryv1.AddNode) error
	Remove(context.Context, *wherryv1.RemoveNode) (found bool, err error)
}

// Attend answers every gateway's questions until ctx ends.
func (c *Client) Attend(ctx context.Context, answers Answers) {
	c.eachGateway(ctx, func(there context.Context, conn *grpc.ClientConn) {
		for {
			err := attend(ctx, there, conn, answers)
			if !service.Pause(there, attendPause) {
				return
			}
			slog.Debug("lost the gateway's questions; attending again", "error", err)
		}
	})
}

// attend takes questions for as long as the gateway is there, and works on them until ctx ends.
func attend(ctx, there context.Context, conn *grpc.ClientConn, answers Answers) error {
	call, hangUp := context.WithCancel(there)
	defer hangUp()
	stream, err := wherryv1.NewQuestionServiceClient(conn).Answer(call, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	var sending sync.Mutex
	send := func(message *wherryv1.AnswerRequest) {
		sending.Lock()
		defer sending.Unlock()
		_ = stream.Send(message) // If the stream has failed, Recv says why.
	}
	host, _ := os.Hostname() // It is only shown.
	send(&wherryv1.AnswerRequest{Introduction: &wherryv1.Introduction{Host: host, AddsNodes: answers.Nodes != nil}})
	for {
		question, err := stream.Recv()
		if err != nil {
			return err
		}
		// What has begun is finished, even if the gateway goes away.
		go func() { send(answers.to(ctx, question)) }()
	}
}

func (a Answers) to(ctx context.Context, question *wherryv1.AnswerResponse) *wherryv1.AnswerRequest {
	answer := &wherryv1.AnswerRequest{Id: question.GetId()}
	var err error
	switch {
	case question.GetSettings():
		answer.Settings = service.Settings()
	case question.GetRules() && a.Rules != nil:
		answer.Rules, err = a.Rules()
	case question.GetAddNode() != nil && a.Nodes != nil:
		err = a.Nodes.Add(ctx, question.GetAddNode())
	case question.GetRemoveNode() != nil && a.Nodes != nil:
		answer.Found, err = a.Nodes.Remove(ctx, question.GetRemoveNode())
	default:
		err = errors.New("the service does not know this question, and may be older than the gateway")
	}
	if err != nil {
		answer.Error = strings.ToValidUTF8(err.Error(), "?")
	}
	return answer
}
