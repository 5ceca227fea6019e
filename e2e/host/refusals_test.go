package host

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestMakeSaysInOneSentenceWhatIsInTheWay(t *testing.T) {
	u := newParallelUser(t)
	taken := httptest.NewServer(http.NotFoundHandler())
	defer taken.Close()
	oldEngine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Api-Version", "1.40")
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"Version": "19.03.15", "ApiVersion": "1.40"}`)
	}))
	defer oldEngine.Close()
	_, port, err := net.SplitHostPort(taken.Listener.Addr().String())
	u.Check(err)
	socket := filepath.Join(t.TempDir(), "docker.sock")

	for _, c := range []struct {
		name, setting string
		says          []string
	}{
		{"a taken port", "WHERRY_API_PORT=" + port, []string{"Port " + port, "set WHERRY_API_PORT"}},
		{"no socket", "DOCKER_HOST=unix://" + socket, []string{"no Docker socket at " + socket, "start Docker"}},
		{"an old engine", "DOCKER_HOST=tcp://" + oldEngine.Listener.Addr().String(), []string{"upgrade it to 20.10"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			up := command(t, "make", "up")
			up.Env = append(os.Environ(), c.setting)
			result := cluster.Try(t, up)
			// The second line is make's own.
			sentence, rest, _ := strings.Cut(result.Output(), "\n")
			if result.Code == 0 || !strings.HasPrefix(rest, "make") || strings.Count(rest, "\n") != 1 {
				t.Errorf("want a failure with one line of explanation, got %+v", result)
			}
			u.In(t).Expect(sentence, c.says...)
		})
	}
}
