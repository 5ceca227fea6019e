package discovery

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite required.txt")

func TestRequiredFields(t *testing.T) {
	var lines []string
	// Alpha and beta versions are not served.
	for module, pattern := range map[string]string{"k8s.io/api": "*/v[12]/types.go", "k8s.io/apimachinery": "pkg/apis/meta/v1/types.go"} {
		root := strings.TrimSpace(string(must(exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", module).Output())))
		for _, file := range must(filepath.Glob(filepath.Join(root, pattern))) {
			dir := strings.ReplaceAll(must(filepath.Rel(root, filepath.Dir(file))), "/", ".")
			prefix := strings.Replace(module, "k8s.io/", "io.k8s.", 1) + "." + dir + "."
			for node := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), file, nil, parser.ParseComments))) {
				if declared, ok := node.(*ast.TypeSpec); ok {
					if fields := requiredIn(declared); len(fields) > 0 {
						lines = append(lines, prefix+declared.Name.Name+" "+strings.Join(fields, " ")+"\n")
					}
				}
			}
		}
	}
	slices.Sort(lines)
	want := strings.Join(lines, "")
	if *update {
		if err := os.WriteFile("required.txt", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if requiredList != want {
		t.Error("required.txt does not match this version of k8s.io/api; run go generate")
	}
}

func requiredIn(declared *ast.TypeSpec) (names []string) {
	structure, ok := declared.Type.(*ast.StructType)
	if !ok {
		return nil
	}
	for _, field := range structure.Fields.List {
		if field.Tag == nil {
			continue
		}
		name, options, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		comment := strings.Split(field.Doc.Text(), "\n")
		marked := func(marker string) bool {
			return slices.ContainsFunc(comment, func(line string) bool { return line == marker || strings.HasPrefix(line, marker+"=") })
		}
		if name != "" && name != "-" && (marked("+required") || !marked("+optional") && !strings.Contains(options, "omitempty")) {
			names = append(names, name)
		}
	}
	return names
}
