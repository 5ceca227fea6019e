package bus

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
)

const presenceSubject = "gateways.presence"

func questionSubject(gateway string) string {
	return "gateways.census." + hex.EncodeToString([]byte(gateway))
}

// Meet passes on what the other gateways Greet with, and answers what they Ask the one of this name.
func (b *Bus) Meet(name string, greeted func([]byte), answer func([]byte) []byte) error {
	_, presenceErr := b.conn.Subscribe(presenceSubject, func(message *nats.Msg) {
		b.meet()
		greeted(message.Data)
	})
	_, questionErr := b.conn.Subscribe(questionSubject(name), func(message *nats.Msg) {
		// One that is lost is reported by whoever asked.
		go func() { _ = message.Respond(answer(message.Data)) }()
	})
	if err := errors.Join(presenceErr, questionErr); err != nil {
		return fmt.Errorf("subscribing on NATS: %w", err)
	}
	return nil
}

func (b *Bus) meet() {
	if !b.accompanied.Swap(true) {
		b.company.Raise()
	}
}

// Company reports whether there may be other gateways: one has been heard, or none could be. The
// channel is closed when the answer, or the connection, changes.
func (b *Bus) Company() (possible bool, changed <-chan struct{}) {
	changed = b.company.Next()
	return b.accompanied.Load() || !b.conn.IsConnected(), changed
}

// Greet tells the other gateways of this one.
func (b *Bus) Greet(greeting []byte) { b.Publish(presenceSubject, greeting) }

// Ask puts a question to another gateway.
func (b *Bus) Ask(ctx context.Context, gateway string, question []byte) ([]byte, error) {
	answer, err := b.conn.RequestWithContext(ctx, questionSubject(gateway), question)
	if err != nil {
		return nil, err
	}
	return answer.Data, nil
}
