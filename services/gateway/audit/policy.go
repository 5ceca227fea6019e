package audit

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	upstream "k8s.io/apiserver/pkg/audit"
	auditpolicy "k8s.io/apiserver/pkg/audit/policy"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

//go:embed policy.yaml
var defaultPolicy []byte

type policy struct{ rules upstream.PolicyRuleEvaluator }

// readPolicy falls back on the default if there is no such file.
func readPolicy(path string) (policy, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = defaultPolicy, nil
	}
	if err != nil {
		return policy{}, fmt.Errorf("reading the audit policy: %w", err)
	}
	// The loader takes whatever starts with a brace for JSON.
	parsed, err := auditpolicy.LoadPolicyFromBytes(append([]byte("#\n"), bytes.TrimPrefix(text, []byte("\ufeff"))...))
	if err != nil {
		return policy{}, fmt.Errorf("audit-policy.yaml is not a valid audit.k8s.io/v1 Policy; correct it or remove it: %w", err)
	}
	return policy{auditpolicy.NewPolicyRuleEvaluator(parsed)}, nil
}

func (p policy) level(caller authenticationv1.UserInfo, r Request) auditv1.Level {
	asked := authorizer.AttributesRecord{User: &user.DefaultInfo{Name: caller.Username, Groups: caller.Groups}, Verb: r.Verb, Path: r.Path}
	if o := r.Object; o != nil {
		asked.ResourceRequest, asked.APIGroup, asked.Resource, asked.Subresource = true, o.APIGroup, o.Resource, o.Subresource
		asked.Namespace, asked.Name = o.Namespace, o.Name
	}
	level := auditv1.Level(p.rules.EvaluatePolicyRule(asked).Level)
	if level != auditv1.LevelNone && (r.confidential() || r.Lasting) {
		return auditv1.LevelMetadata
	}
	return level
}

// confidential reports whether a request or its answer may hold a Secret's value or a token.
// No policy can have those recorded.
func (r Request) confidential() bool {
	o := r.Object
	return o == nil || o.APIGroup == "" && (o.Resource == "secrets" || o.Subresource == "token") || o.Resource == "tokenreviews"
}
