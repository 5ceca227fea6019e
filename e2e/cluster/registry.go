package cluster

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
)

// The one account of a registry that has a password.
const (
	RegistryUser     = "reader"
	RegistryPassword = "open-sesame"
	passwordHash     = "$2b$04$bmrnEdFeXD3BgYT/rJfxxO13HtpLD9vakcixtkPOmwMpMoCdxXfR."
)

// Registry is a real image registry on loopback, behind a relay that can be made to hang.
type Registry struct {
	// Address is the first part of its images' names.
	Address string
	// Hanging counts the downloads that are being held up.
	Hanging atomic.Int32

	user  *User
	relay *httptest.Server
	inner string
	// login is a folder for the docker command, with the account in it.
	login string
	// held has a context for each repository whose layers hang, which ends to let them go.
	held sync.Map
}

// NewRegistry starts a registry, with or without a password.
func (u *User) NewRegistry(private bool) *Registry {
	u.t.Helper()
	if _, err := exec.LookPath("docker-registry"); err != nil {
		u.t.Skip("this test needs the program docker-registry, from the Debian package of that name")
	}
	dir, inner := u.t.TempDir(), fmt.Sprint("127.0.0.1:", u.FreePort())
	r := &Registry{user: u, inner: inner, login: u.t.TempDir()}
	config := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n", dir, inner)
	if private {
		config += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", filepath.Join(dir, "accounts"))
		u.Check(os.WriteFile(filepath.Join(dir, "accounts"), []byte(RegistryUser+":"+passwordHash+"\n"), 0o600))
	}
	u.Check(os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o600))
	server := exec.CommandContext(u.t.Context(), "docker-registry", "serve", filepath.Join(dir, "config.yml"))
	u.Check(server.Start())
	u.t.Cleanup(func() { _ = server.Wait() }) // It has been killed.
	u.Until("the registry listens", func() error {
		conn, err := net.Dial("tcp", inner)
		if err == nil {
			err = conn.Close()
		}
		return err
	})

	r.relay = httptest.NewServer(r.holding(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: inner})))
	u.t.Cleanup(r.Stop)
	r.Address = r.relay.Listener.Addr().String()
	u.Check(os.WriteFile(filepath.Join(r.login, "config.json"), []byte(accounts(inner, RegistryPassword)), 0o600))
	return r
}

// Stop takes the registry away.
func (r *Registry) Stop() {
	r.relay.CloseClientConnections()
	r.relay.Close()
}

// Hold makes the downloads from a repository hang until release is called.
func (r *Registry) Hold(repository string) (release func()) {
	ctx, release := context.WithCancel(r.user.t.Context())
	r.held.Store(repository, ctx)
	return release
}

func (r *Registry) holding(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		repository, _, isBlob := strings.Cut(strings.TrimPrefix(request.URL.Path, "/v2/"), "/blobs/")
		if hold, held := r.held.Load(repository); held && isBlob {
			r.Hanging.Add(1)
			select {
			case <-hold.(context.Context).Done():
			case <-request.Context().Done():
			}
			r.Hanging.Add(-1)
		}
		next.ServeHTTP(w, request)
	})
}

// Publish puts a new image in the registry, and returns its name and ID. The engine is left as it was.
func (r *Registry) Publish(repository string) (name, id string) {
	u := r.user
	u.t.Helper()
	// The engine pushes by the registry's other address, so that no name of its own is disturbed.
	backDoor := r.inner + "/" + repository + ":latest"
	id = u.BuildImage(backDoor)
	u.docker("--config", r.login, "push", "--quiet", backDoor)
	u.docker("rmi", backDoor)
	return r.Address + "/" + repository + ":latest", id
}

// Secret is a pull secret for the registry.
func (r *Registry) Secret(name, password string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\ntype: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: %q}", name, accounts(r.Address, password))
}

func accounts(address, password string) string {
	return fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, address, RegistryUser, password)
}
