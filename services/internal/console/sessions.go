package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"time"
)

// purpose keeps a ticket from passing for a session, and the other way round.
type purpose string

const (
	ticket  purpose = "ticket"
	session purpose = "session"

	ticketLife  = 5 * time.Minute
	sessionLife = 12 * time.Hour
)

var (
	errTicket  = errors.New("this link has expired or has been used; run `wherry console` for a new one")
	errSession = errors.New("you are not signed in; run `wherry console`")
)

// Sessions turns a credential into a ticket, which travels in a link, and a ticket into a session.
// Both are the credential sealed, so nothing is stored and a session outlives a restart.
//
// The page keeps its session in the origin's storage and sends it as a header. A cookie would also
// go to every application on another port of 127.0.0.1.
type Sessions struct {
	sealer cipher.AEAD
	// started is when the memory of used tickets begins. No older one is taken.
	started time.Time

	mu   sync.Mutex
	used map[string]time.Time
}

type sealed struct {
	Credential
	Issued time.Time `json:"issued"`
}

// NewSessions returns sessions that everyone with the same secret accepts.
func NewSessions(secret []byte) (*Sessions, error) {
	key, err := hkdf.Key(sha256.New, secret, nil, "wherry console", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	return &Sessions{sealer: sealer, started: time.Now(), used: map[string]time.Time{}}, err
}

// Link returns the address that signs a browser in, once, to the console at a loopback address.
func (s *Sessions) Link(address string, credential Credential) string {
	return "http://" + address + "/#ticket=" + s.seal(ticket, credential)
}

func (s *Sessions) redeem(text string) (string, error) {
	content, id, ok := s.open(ticket, text, ticketLife)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.used, func(_ string, issued time.Time) bool { return time.Since(issued) > 2*ticketLife })
	if _, used := s.used[id]; !ok || used || content.Issued.Before(s.started) {
		return "", errTicket
	}
	s.used[id] = content.Issued
	return s.seal(session, content.Credential), nil
}

func (s *Sessions) credential(text string) (Credential, error) {
	content, _, ok := s.open(session, text, sessionLife)
	if !ok {
		return Credential{}, errSession
	}
	return content.Credential, nil
}

func (s *Sessions) seal(use purpose, credential Credential) string {
	plain, _ := json.Marshal(sealed{credential, time.Now()}) // Strings, bytes and a time always encode.
	return base64.RawURLEncoding.EncodeToString(s.sealer.Seal(nil, nil, plain, []byte(use)))
}

// open also returns the sealed bytes, which unlike their text have only one spelling.
func (s *Sessions) open(use purpose, text string, life time.Duration) (content sealed, id string, ok bool) {
	box, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return content, "", false
	}
	plain, err := s.sealer.Open(nil, nil, box, []byte(use))
	ok = err == nil && json.Unmarshal(plain, &content) == nil && time.Since(content.Issued) < life
	return content, string(box), ok
}
