package policyspec

import (
	"slices"
	"strings"
	"sync"

	celgo "github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"wherry.dev/wherry/services/internal/check"
)

type declarations = admissioncel.OptionalVariableDeclarations

// What an expression may yield.
var (
	anything      = []*celgo.Type{celgo.AnyType, celgo.DynType}
	boolean       = []*celgo.Type{celgo.BoolType}
	text          = []*celgo.Type{celgo.StringType}
	textOrNull    = []*celgo.Type{celgo.StringType, celgo.NullType}
	partialObject = []*celgo.Type{celgo.ObjectType("Object")}
	patches       = []*celgo.Type{celgo.ListType(celgo.ObjectType("JSONPatch"))}
)

// expression is CEL in the form that the compiler takes. Only a variable has a name.
type expression struct {
	name, text string
	yields     []*celgo.Type
}

func (e expression) GetName() string            { return e.name }
func (e expression) GetExpression() string      { return e.text }
func (e expression) ReturnTypes() []*celgo.Type { return e.yields }

func baseEnvironment() *environment.EnvSet {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
}

// plainCompiler is built on first use, since most clusters have no expression at all.
var plainCompiler = sync.OnceValue(func() admissioncel.Compiler { return admissioncel.NewCompiler(baseEnvironment()) })

// validateVariables returns a compiler for expressions that use the variables.
func validateVariables(at check.Field, variables []admissionv1.Variable, declared declarations) admissioncel.Compiler {
	if len(variables) == 0 {
		return plainCompiler()
	}
	compiler, err := admissioncel.NewCompositedCompiler(baseEnvironment())
	if err != nil {
		at.Add(field.InternalError(at.Path(), err))
		return plainCompiler()
	}
	for i, variable := range variables {
		at := at.Index(i)
		if at.Child("name").Present(strings.TrimSpace(variable.Name)) && !isIdentifier(variable.Name) {
			at.Child("name").Invalid(variable.Name, "must be an identifier that CEL does not reserve")
		}
		if at.Child("expression").Present(strings.TrimSpace(variable.Expression)) {
			named := expression{variable.Name, variable.Expression, anything}
			report(at.Child("expression"), compiler.CompileAndStoreVariable(named, declared, environment.NewExpressions))
		}
	}
	return compiler
}

var reserved = strings.Fields("as break const continue else false for function if import in let loop namespace null package return true var void while")

func isIdentifier(name string) bool {
	return len(content.IsCIdentifier(name)) == 0 && !slices.Contains(reserved, name)
}

func validateExpression(at check.Field, compiler admissioncel.Compiler, e expression, declared declarations) {
	if at.Present(strings.TrimSpace(e.text)) {
		report(at, compiler.CompileCELExpression(e, declared, environment.NewExpressions))
	}
}

func report(at check.Field, result admissioncel.CompilationResult) {
	if result.Error != nil {
		at.Invalid(result.ExpressionAccessor.GetExpression(), result.Error.Detail)
	}
}
