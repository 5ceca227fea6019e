package services

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

const prefix = "wherry.dev/wherry/services/"

// confined says which folders alone may import a module. Tests are exempt.
var confined = map[string]*regexp.Regexp{
	"github.com/jackc/pgx":                    regexp.MustCompile(`^gateway/(store|testbed)$`),
	"github.com/docker/docker":                regexp.MustCompile(`^node-agent/docker$`),
	"github.com/nats-io/nats.go":              regexp.MustCompile(`^(internal/feed|gateway/(bus|testbed))$`),
	"k8s.io/client-go/kubernetes":             regexp.MustCompile(`^(gateway|cli)\b`),
	"k8s.io/component-helpers/storage/volume": regexp.MustCompile(`^(gateway|cli)\b`),
	"k8s.io/kubernetes":                       regexp.MustCompile(`^$`),
	"k8s.io/apiserver/pkg/server":             regexp.MustCompile(`^$`),
}

func TestPackagesKeepTheirBoundsAndSayWhatTheyAreFor(t *testing.T) {
	described := map[string]bool{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly|parser.ParseComments)
		if err != nil {
			return err
		}
		folder := path.Dir(name)
		described[folder] = described[folder] || file.Doc != nil
		own, _, _ := strings.Cut(folder, "/")
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if inside, ok := strings.CutPrefix(imported, prefix); ok {
				if other, _, _ := strings.Cut(inside, "/"); other != own && other != "internal" {
					t.Errorf("%s imports %s: move what two services share to internal", name, imported)
				}
			}
			for module, allowed := range confined {
				if strings.HasPrefix(imported, module) && !allowed.MatchString(folder) {
					t.Errorf("%s imports %s, which only %s may", name, imported, allowed)
				}
			}
		}
		return nil
	})
	if err != nil || !described["gateway/store"] {
		t.Fatalf("the walk did not see the services (%v)", err)
	}
	for folder, ok := range described {
		if !ok {
			t.Errorf("%s has no package comment", folder)
		}
	}
}
