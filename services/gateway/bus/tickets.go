package bus

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
)

const (
	// calloutSubject is where the server asks about each client that is not a gateway.
	calloutSubject = "$SYS.REQ.USER.AUTH"
	globalAccount  = "$G"
)

// Ticket returns the token that lets a client subscribe to one subject, and do nothing else.
// Any gateway can check it, and it is worth nothing once the subject's gateway has stopped.
func (b *Bus) Ticket(subject string) string {
	mac := hmac.New(sha256.New, b.seed)
	mac.Write([]byte(subject))
	return hex.EncodeToString(mac.Sum(nil)) + ":" + subject
}

func (b *Bus) admit(message *nats.Msg) {
	answer, err := b.answer(string(message.Data))
	if err == nil {
		err = message.Respond([]byte(answer))
	}
	if err != nil {
		slog.Warn("could not answer NATS about a client", "error", err)
	}
}

func (b *Bus) answer(question string) (string, error) {
	request, err := jwt.DecodeAuthorizationRequestClaims(question)
	if err != nil {
		return "", err
	}
	answer := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	answer.Audience = request.Server.ID
	ticket := request.ConnectOptions.Token
	_, subject, _ := strings.Cut(ticket, ":")
	if !hmac.Equal([]byte(ticket), []byte(b.Ticket(subject))) {
		answer.Error = "the client has no ticket from a gateway"
		return answer.Encode(b.issuer)
	}
	reader := jwt.NewUserClaims(request.UserNkey)
	reader.Audience = globalAccount
	reader.Sub.Allow.Add(subject)
	reader.Pub.Deny.Add(">")
	if answer.Jwt, err = reader.Encode(b.issuer); err != nil {
		return "", err
	}
	return answer.Encode(b.issuer)
}
