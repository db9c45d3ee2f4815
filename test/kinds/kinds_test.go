package kinds

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/capacity"
)

var repository = os.DirFS("../..")

func read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func readYAML[T any](t *testing.T, name string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal(read(t, name), &value); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value
}

func TestEveryKindIsInTheAPIEnum(t *testing.T) {
	enum := readYAML[struct {
		Components struct {
			Schemas struct {
				Kind struct{ Enum []capacity.Kind } `yaml:"Kind"`
			}
		}
	}](t, "openapi.yaml").Components.Schemas.Kind.Enum
	if !slices.Equal(enum, capacity.Kinds()) {
		t.Errorf("the enum Kind in openapi.yaml is %v, but the table of traits has %v", enum, capacity.Kinds())
	}
}

func TestEveryKindHasAnExample(t *testing.T) {
	files, _ := fs.Glob(repository, "examples/requests/*.yaml")
	shown := map[capacity.Kind]bool{}
	for _, name := range files {
		shown[readYAML[struct{ Kind capacity.Kind }](t, name).Kind] = true
	}
	for _, kind := range capacity.Kinds() {
		if !shown[kind] {
			t.Errorf("%s has no example in examples/requests", kind)
		}
	}
}

func TestEveryKindIsDocumented(t *testing.T) {
	page := string(read(t, "docs/kinds.md"))
	for _, kind := range capacity.Kinds() {
		if !strings.Contains(page, "\n| `"+string(kind)+"` |") {
			t.Errorf("%s has no row in the table of docs/kinds.md", kind)
		}
		if !strings.Contains(page, "\n### `"+string(kind)+"`\n") {
			t.Errorf("%s has no section in docs/kinds.md; add one under the heading ### `%[1]s`", kind)
		}
	}
}

// mayNameKinds are the files, beside those that register a kind, that may use a kind's constant.
var mayNameKinds = []string{
	"internal/capacity/kind.go",
	// The command `berth tpu` is a shorthand for a request of one particular kind.
	"cmd/berth/tpu.go",
	// The command `berth import` has one table of the kinds' names in Terraform and Pulumi.
	"cmd/berth/import_kinds.go",
	// The gateway has one table of the kinds that it serves.
	"internal/gateway/kinds.go",
	// The request form is a shorthand for requests of five kinds.
	"internal/portal/hardware.go",
	// The benchmark models Google's queues, which only one kind has.
	"bench/find.go",
}

func TestOnlyTheFilesOfAKindNameItsConstant(t *testing.T) {
	files := token.NewFileSet()
	err := fs.WalkDir(repository, ".", func(name string, _ fs.DirEntry, err error) error {
		if name == "bin" {
			return fs.SkipDir // `make check-upgrade` unpacks the release's source there.
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || slices.Contains(mayNameKinds, name) {
			return err
		}
		file, err := parser.ParseFile(files, name, read(t, name), parser.ParseComments|parser.SkipObjectResolution)
		if err != nil || ast.IsGenerated(file) || registersKind(file) {
			return err
		}
		for _, constant := range kindConstantsIn(file) {
			t.Errorf("%s names %s; read a trait instead, or move the code to the kind's file",
				files.Position(constant.Pos()), constant.Name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func registersKind(file *ast.File) bool {
	if !slices.Contains([]string{"spec", "gcp", "sim"}, file.Name.Name) {
		return false
	}
	for node := range ast.Preorder(file) {
		if call, ok := node.(*ast.CallExpr); ok && nameOf(call.Fun) == "register" {
			return true
		}
	}
	return false
}

func kindConstantsIn(file *ast.File) (found []*ast.Ident) {
	isKind := func(name string) bool {
		return ast.IsExported(name) &&
			slices.ContainsFunc(capacity.Kinds(), func(k capacity.Kind) bool { return strings.EqualFold(string(k), name) })
	}
	declaresKinds := file.Name.Name == "capacity" || file.Name.Name == "sim"
	// A struct field may have the name of a kind, as Line.Reservation does.
	notConstants := map[ast.Node]bool{}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.Field:
			for _, name := range node.Names {
				notConstants[name] = true
			}
		case *ast.CompositeLit:
			_, isMap := node.Type.(*ast.MapType)
			for _, element := range node.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok && !isMap {
					notConstants[pair.Key] = true
				}
			}
		case *ast.SelectorExpr:
			notConstants[node.Sel] = true
			if slices.Contains([]string{"capacity", "sim", "wire", "client"}, nameOf(node.X)) &&
				isKind(strings.TrimPrefix(node.Sel.Name, "Kind")) {
				found = append(found, node.Sel)
			}
		case *ast.Ident:
			if declaresKinds && !notConstants[node] && isKind(node.Name) {
				found = append(found, node)
			}
		}
	}
	return found
}

func nameOf(e ast.Expr) string {
	if ident, ok := e.(*ast.Ident); ok {
		return ident.Name
	}
	return ""
}
