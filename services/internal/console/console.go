// Package console serves the browser console: its page, and the few routes of the API that the page
// uses. The gateway serves it, and so does `wherry console` for a cluster that is somewhere else.
package console

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

//go:embed page
var embedded embed.FS

// policy lets the page load and reach nothing but its own origin, and turn no string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// passed are the routes of the API that a session may use. None of them answers with a Secret's values.
var passed = []string{
	"GET /overview", "GET /why", "GET /why/", "GET /trace", "GET /trace/", "GET /history/", "GET /past/",
	"GET /api/v1/namespaces/{namespace}/pods/{name}/log", "POST /apply", "POST /undo/",
}

// Handler returns the console. It hands a session's requests to api, with the session's credential.
func Handler(sessions *Sessions, api http.Handler) http.Handler {
	page, _ := fs.Sub(embedded, "page")
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(page))
	routes.HandleFunc("POST /session", func(w http.ResponseWriter, r *http.Request) {
		session, err := sessions.redeem(bearer(r))
		if err != nil {
			refuse(w, http.StatusUnauthorized, metav1.StatusReasonUnauthorized, err.Error())
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"session": session})
	})
	for _, route := range passed {
		routes.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			credential, err := sessions.credential(bearer(r))
			if err != nil {
				refuse(w, http.StatusUnauthorized, metav1.StatusReasonUnauthorized, err.Error())
				return
			}
			api.ServeHTTP(w, credential.on(r))
		})
	}
	return guarded(routes)
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		// Another name that leads here is somebody's DNS record, and their page would count as this site.
		case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: r.Host}).Hostname()):
			refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden, "the console answers only as 127.0.0.1 or localhost")
		case crossSite(r):
			refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden, "the console refuses requests from other sites")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// crossSite counts another port of this host as another site, for applications are served on those.
// Following a link to the front page is harmless, and so is let through.
func crossSite(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return true
	}
	link := r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
	return !link && !slices.Contains([]string{"", "none", "same-origin"}, r.Header.Get("Sec-Fetch-Site"))
}

func refuse(w http.ResponseWriter, code int32, reason metav1.StatusReason, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message,
	})
}
