package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const own = "127.0.0.1:6080"

type site struct {
	t        *testing.T
	sessions *Sessions
}

func newSite(t *testing.T, secret string) site {
	sessions, err := NewSessions([]byte(secret))
	if err != nil {
		t.Fatal(err)
	}
	return site{t, sessions}
}

// want makes a request of a console whose API repeats the credential that it is shown.
func (s site) want(code int, method, target string, headers ...string) string {
	s.t.Helper()
	request, answer := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	if strings.HasPrefix(target, "/") {
		request.Host = own
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	Handler(s.sessions, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"), r.Header.Get("Impersonate-User"))
	})).ServeHTTP(answer, request)
	if answer.Code != code {
		s.t.Errorf("%s %s with %.40q: %d %.200s, want %d", method, target, headers, answer.Code, answer.Body, code)
	}
	return answer.Body.String()
}

func (s site) ticket() string {
	_, ticket, _ := strings.Cut(s.sessions.Link(own, Credential{Header: http.Header{"Authorization": {"Bearer hers"}}}), "#ticket=")
	return "Authorization: Bearer " + ticket
}

func (s site) signIn() string {
	var answer struct{ Session string }
	if err := json.Unmarshal([]byte(s.want(200, "POST", "/session", s.ticket())), &answer); err != nil {
		s.t.Fatal(err)
	}
	return "Authorization: Bearer " + answer.Session
}

func TestASessionShowsTheAPIItsOwnCredentialOnThePagesRoutes(t *testing.T) {
	s := newSite(t, "key")
	session := s.signIn()
	if shown := s.want(200, "GET", "/why/pod/web", session, "Impersonate-User: admin"); shown != "Bearer hers" {
		t.Errorf("the API was shown %q", shown)
	}
	s.want(404, "GET", "/api/v1/namespaces/default/secrets", session)
	s.want(404, "GET", "/api/v1/namespaces/default/pods/web/proxy/", session)
	s.want(405, "DELETE", "/apply", session)
	for _, other := range []string{"Authorization: Bearer hers", "Authorization: ", s.ticket(), newSite(t, "other").signIn()} {
		s.want(401, "GET", "/why", other)
	}
	s.want(401, "POST", "/session", session)
}

func TestATicketWorksOnceAndASessionForHours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, "key")
		ticket, late, session := s.ticket(), s.ticket(), s.signIn()
		s.want(200, "POST", "/session", ticket)
		s.want(401, "POST", "/session", ticket)

		time.Sleep(time.Second)
		restarted := newSite(t, "key")
		restarted.want(401, "POST", "/session", ticket)
		time.Sleep(ticketLife)
		s.want(401, "POST", "/session", late)
		restarted.want(200, "GET", "/why", session)
		time.Sleep(sessionLife)
		restarted.want(401, "GET", "/why", session)
	})
}

func TestOtherSitesAndNamesAreRefused(t *testing.T) {
	s := newSite(t, "key")
	session := s.signIn()
	for _, host := range []string{"example.test", "127.0.0.1.example.test:6080", "app.localhost:6080"} {
		s.want(403, "GET", "http://"+host+"/")
	}
	for _, header := range []string{"Origin: http://127.0.0.1:8080", "Origin: null", "Sec-Fetch-Site: same-site", "Sec-Fetch-Site: cross-site"} {
		s.want(403, "POST", "/apply", session, header)
		s.want(403, "GET", "/why", session, header)
		s.want(403, "GET", "/", header)
	}
	s.want(200, "POST", "/apply", session, "Origin: http://"+own, "Sec-Fetch-Site: same-origin")
	s.want(200, "GET", "http://localhost:7000/", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document")
}
