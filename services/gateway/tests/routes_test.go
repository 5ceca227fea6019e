package tests

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/rest"
	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/pki"
)

// These two are the whole list of what needs no right: what Kubernetes' default roles grant to everyone.
var (
	openToAll   = regexp.MustCompile(`^GET /((healthz|livez|readyz)(/\w+)?|version/?)$`)
	openToUsers = regexp.MustCompile(`^(GET /(api(/v1)?|apis(/[^/]+){0,2}|openapi/.*)|POST /apis/\w+\.k8s\.io/v1/selfsubject(access|rules)?reviews(/default)?)$`)
	// consoleRoutes give a user their own credential back, and what they may list.
	consoleRoutes = regexp.MustCompile(`^(POST /console/link|GET /overview)$`)
)

// allPaths returns what the router has, and every path that discovery describes.
func allPaths(t *testing.T, g *testbed.Gateway) map[string]bool {
	paths := map[string]bool{"/": true, "/api": true, "/apis": true, "/openapi/v2": true, "/openapi/v3": true, "/no/such/path": true, "/apis/no.such/v1/things": true}
	routes, _ := (&rest.API{Pipeline: &pipeline.Pipeline{}}).Handler().(chi.Routes)
	must(t, chi.Walk(routes, func(_, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if route == "/trace" {
			route += "?revision={revision}"
		}
		paths[strings.NewReplacer("{kind}", "namespaces", "{name}", "default", "{revision}", "2").Replace(route)] = true
		return nil
	}))
	_, lists, err := g.Clients().Discovery().ServerGroupsAndResources()
	must(t, err)
	for _, list := range lists {
		root := "/apis/" + list.GroupVersion
		if list.GroupVersion == "v1" {
			root = "/api/v1"
		}
		paths[root] = true
		for _, resource := range list.APIResources {
			plural, subresource, _ := strings.Cut(resource.Name, "/")
			collection := plural
			if resource.Namespaced {
				collection = "namespaces/default/" + plural
			}
			for _, below := range []string{plural, plural + "?watch=1", "watch/" + collection, collection, path.Join(collection, "default", subresource)} {
				paths[root+"/"+below] = true
			}
		}
	}
	return paths
}

func TestEveryRouteRefusesAStrangerAndAUserWithNoRights(t *testing.T) {
	g, _ := start(t)
	g.Post("/apply", boatDefinition).Want(200)
	paths := allPaths(t, g)
	for _, known := range []string{"/apply", "/store/compact", boats, pods + "/default/exec"} {
		if !paths[known] {
			t.Fatalf("the walk has missed %s", known)
		}
	}
	stranger, nobody := g.WithToken(""), g.As(g.Issue(pki.Subject{Name: "nobody"}))
	for path := range paths {
		for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
			route, _, _ := strings.Cut(method+" "+path, "?")
			if openToAll.MatchString(route) {
				stranger.Do(method, path, "").Want(200)
				continue
			}
			stranger.Do(method, path, configMapYAML("c", "")).Want(401)
			if !openToUsers.MatchString(route) && !consoleRoutes.MatchString(route) {
				nobody.Do(method, path, configMapYAML("c", "")).Want(403, `User "nobody" cannot`)
			}
		}
	}
}

func allMethods() (methods []string) {
	protoregistry.GlobalFiles.RangeFilesByPackage("wherry.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				methods = append(methods, fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(j).Name()))
			}
		}
		return true
	})
	return methods
}

func TestEveryMethodRefusesWhoeverIsNoService(t *testing.T) {
	g, ctx := start(t)
	as := func(subject pki.Subject) *tls.Config {
		own, err := pki.Load(g.Issue(subject))
		must(t, err)
		return own.ClientTLS()
	}
	stranger := as(pki.Controller)
	stranger.GetClientCertificate = nil
	methods := allMethods()
	if len(methods) == 0 {
		t.Fatal("the walk has found no method")
	}
	// A stranger's handshake fails.
	for config, want := range map[*tls.Config]codes.Code{stranger: codes.Unavailable, as(pki.Subject{Name: "nobody"}): codes.PermissionDenied} {
		conn, err := grpc.NewClient(g.RPCAddress, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy())
		must(t, err)
		for _, method := range methods {
			if err := conn.Invoke(ctx, method, &emptypb.Empty{}, &emptypb.Empty{}); status.Code(err) != want {
				t.Errorf("%s: got %v, want %s", method, err, want)
			}
		}
		must(t, conn.Close())
	}
}
