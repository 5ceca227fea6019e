package feed

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/service"
)

const (
	// lateness is how long a heartbeat may be overdue before NATS counts as broken.
	lateness = time.Second
	// refillTimeout ends a refill from a gateway that has stopped answering.
	refillTimeout = 15 * time.Second
	// resubscribePause keeps a lasting refusal from becoming a hot loop.
	resubscribePause = 200 * time.Millisecond
	// backlog is how many messages may wait for the sink.
	backlog = 256
)

// Subscriber follows one view.
type Subscriber struct {
	Gateway wherryv1.FeedServiceClient
	NATSURL string
	View    string
}

// Run keeps sink current until ctx ends. It outlasts any failure of the gateway or of NATS.
func (s Subscriber) Run(ctx context.Context, sink Sink) {
	for {
		err := s.subscribe(ctx, sink)
		if !service.Pause(ctx, resubscribePause) {
			return
		}
		slog.Warn("lost the feed; subscribing again", "view", s.View, "error", err)
	}
}

// subscribe takes a snapshot and follows on from it for as long as that gateway allows.
func (s Subscriber) subscribe(ctx context.Context, sink Sink) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	stream, err := s.Gateway.Subscribe(ctx, &wherryv1.SubscribeRequest{View: s.View}, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	var subscription *wherryv1.Subscription
	var objects []*wherryv1.Change
	for complete := false; !complete; {
		part, err := stream.Recv()
		if err != nil {
			return fmt.Errorf("receiving a snapshot: %w", err)
		}
		if subscription == nil {
			subscription = part.GetSubscription()
		}
		objects, complete = append(objects, part.GetObjects()...), part.GetComplete()
	}
	if err := sink.Replace(subscription, objects); err != nil {
		return err
	}
	slog.Info("following the feed", "view", s.View, "revision", subscription.GetRevision(), "objects", len(objects))

	go func() {
		_, err := stream.Recv()
		end(fmt.Errorf("the gateway ended the subscription: %w", err))
	}()
	messages := make(chan []byte, backlog)
	if s.NATSURL != service.NoNATS {
		go listen(ctx, s.NATSURL, subscription, messages)
	}

	f := follower{Subscriber: s, sink: sink, subject: subscription.GetSubject(), cursor: subscription.GetRevision(), silence: Heartbeat}
	err = f.follow(ctx, messages)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// follower is the state of one subscription.
type follower struct {
	Subscriber
	sink    Sink
	subject string
	cursor  int64
	// silence is how long the last message lets the next one take.
	silence time.Duration
}

func (f *follower) follow(ctx context.Context, messages <-chan []byte) error {
	quiet := time.NewTimer(Heartbeat)
	defer quiet.Stop()
	for live := false; ; {
		// Until NATS has shown that it delivers, wait on the gateway instead.
		if !live && len(messages) == 0 {
			if err := f.refill(ctx, true); err != nil {
				return err
			}
			continue
		}
		quiet.Reset(f.silence + lateness)
		select {
		case message := <-messages:
			if live = message != nil; live {
				if err := f.receive(ctx, message); err != nil {
					return err
				}
			}
		case <-quiet.C:
			live = false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (f *follower) receive(ctx context.Context, message []byte) error {
	var interval wherryv1.Interval
	if err := proto.Unmarshal(message, &interval); err != nil {
		return fmt.Errorf("decoding a message on %s: %w", f.subject, err)
	}
	f.silence = SilenceAfter(f.View, &interval)
	if err := f.take(&interval); err != nil {
		return err
	}
	for f.cursor < interval.GetTo() {
		if err := f.refill(ctx, false); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) refill(ctx context.Context, wait bool) error {
	ctx, cancel := context.WithTimeout(ctx, refillTimeout)
	defer cancel()
	answer, err := f.Gateway.Refill(ctx, &wherryv1.RefillRequest{View: f.View, Subject: f.subject, After: f.cursor, Wait: wait})
	if err != nil {
		return fmt.Errorf("refilling after revision %d: %w", f.cursor, err)
	}
	return f.take(answer.GetInterval())
}

// take applies an interval if it continues from the cursor.
func (f *follower) take(interval *wherryv1.Interval) error {
	verdict, changes := judge(f.cursor, interval)
	if verdict != follows {
		return nil
	}
	f.cursor = interval.GetTo()
	return f.sink.Apply(f.cursor, changes)
}
