package tests

import (
	"fmt"
	"strings"
	"testing"
)

// boundPolicy is of the sort Mutating or Validating. It has a binding of the same name.
func boundPolicy(sort, rule, policy, binding string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sAdmissionPolicy, metadata: {name: p}, spec: {matchConstraints: {resourceRules: [{%s}]}, %s}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: %[1]sAdmissionPolicyBinding, metadata: {name: p}, spec: {policyName: p, %[4]s}}`, sort, rule, policy, binding)
}

func TestAValidatingPolicyUsesItsParameters(t *testing.T) {
	g, _ := start(t)
	const policy = `paramKind: {apiVersion: v1, kind: ConfigMap}, variables: [{name: most, expression: "int(params.data.most)"}],
		validations: [{expression: "object.spec.replicas <= variables.most", messageExpression: "'at most ' + string(variables.most) + ' in ' + namespaceObject.metadata.name"}]`
	bind := func(more string) {
		g.Post("/apply", boundPolicy("Validating", onCreating("deployments"), policy, more)).Want(200)
	}
	const try = deployments + "?dryRun=All"
	bind("validationActions: [Deny], paramRef: {name: bound, parameterNotFoundAction: Allow}")
	g.Post(try, web).Want(201)
	bind("validationActions: [Deny], paramRef: {name: bound, parameterNotFoundAction: Deny}")
	g.Post(try, web).Want(422, "no params found")
	g.Post("/apply", fileOf(configMapYAML("bound", "data: {most: '1'}"), web)).
		Want(422, "document 2", "ValidatingAdmissionPolicy 'p' with binding 'p' denied request: at most 1 in default")
	g.Post("/apply", configMapYAML("bound", "data: {most: '2'}")).Want(200)
	g.Post(try, web).Want(201)

	g.Post("/apply", configMapYAML("tight", "data: {most: '1'}")).Want(200)
	bind("validationActions: [Warn], paramRef: {selector: {}, parameterNotFoundAction: Deny}")
	wantWarned(t, g.Post(try, web).Want(201), "Validation failed for ValidatingAdmissionPolicy 'p' with binding 'p': at most 1")
	bind(`validationActions: [Deny], paramRef: {name: tight, parameterNotFoundAction: Deny},
		matchResources: {excludeResourceRules: [{` + onCreating("deployments") + ", resourceNames: [web]}]}")
	g.Post(try, web).Want(201)

	ann := grantTo(g, "ann", "author", `apiGroups: [admissionregistration.k8s.io], verbs: [patch], resources: ["*"]`)
	g.Do("PATCH", "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/p", `{"spec":{"paramKind":{"kind":"Secret"}}}`, mergePatch, ann).
		Want(422, "spec.paramKind", "get secrets")
}

func TestWhatAValidatingPolicyCanSay(t *testing.T) {
	g, _ := start(t)
	ann := grantTo(g, "ann", "maker", `apiGroups: [""], verbs: [create], resources: [configmaps]`)
	const hundred = "lists.range(100)"
	for _, c := range []struct {
		policy string
		code   int
		text   string
	}{
		{`validations: [{expression: "oldObject != null"}]`, 422, "failed expression: oldObject != null"},
		{`validations: [{expression: "authorizer.requestResource.check('delete').allowed()", reason: Forbidden, message: owners only}]`, 403, "owners only"},
		{`validations: [{expression: "authorizer.requestResource.check('create').allowed() && request.userInfo.username == 'ann' && request.dryRun"}]`, 201, ""},
		{`validations: [{expression: "object.data.missing == ''"}]`, 422, "no such key"},
		{`validations: [{expression: "object.data.missing == ''"}], failurePolicy: Ignore`, 201, ""},
		{`validations: [{expression: "false"}], matchConditions: [{name: a, expression: "object.data.missing == ''"}, {name: b, expression: "false"}]`, 201, ""},
		{`validations: [{expression: "true"}], matchConditions: [{name: a, expression: "object.data.missing == ''"}]`, 422, "no such key"},
		{`validations: [{expression: "` + fmt.Sprintf("%s.all(a, %[1]s.all(b, %[1]s.all(c, %[1]s.all(d, true))))", hundred) + `"}]`, 422, "cost limit exceeded"},
	} {
		g.Post("/apply", boundPolicy("Validating", onCreating("configmaps"), c.policy, "validationActions: [Deny]")).Want(200)
		g.Post(configMaps+"?dryRun=All", "metadata: {name: a}", ann).Want(c.code, c.text)
	}
}

func TestAMutatingPolicyPatchesBuiltInAndCustomObjects(t *testing.T) {
	g, _ := start(t)
	mutate := func(resource, policy string) {
		g.Post("/apply", boundPolicy("Mutating", onCreating(resource), "reinvocationPolicy: Never, "+policy, "")).Want(200)
	}
	mutate("pods", `variables: [{name: image, expression: "object.metadata.name + ':1'"}], matchConditions: [{name: a, expression: "object.metadata.name != 'spared'"}], mutations: [
		{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: Object.spec{containers: [Object.spec.containers{name: 'side', image: variables.image}]}}"}},
		{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'size': string(size(object.spec.containers))}}]"}}]`)
	g.Post(pods, podWith("p", "", "")).Want(201, `"image":"p:1"`, `"image":"i"`, `"size":"2"`)
	g.Post(pods, podWith("spared", "", "")).Want(201, `"containers":[{"name":"c"`)

	const misspelt = `mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/spec/nodename', value: 'a'}]"}}]`
	mutate("pods", misspelt)
	g.Post(pods, podWith("q", "", "")).Want(403, "policy 'p' with binding 'p' denied request", "spec.nodename")
	mutate("pods", "failurePolicy: Ignore, "+misspelt)
	g.Post(pods, podWith("q", "", "")).Want(201)

	g.Post("/apply", boatDefinition).Want(200)
	mutate("boats", `mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: Object.spec{oars: object.spec.oars * 2}}"}}]`)
	g.Post(boats, "{apiVersion: example.com/v1, kind: Boat, metadata: {name: b}, spec: {oars: 2}}").Want(201, `"oars":4`)
}

func TestAdmissionLeavesItsNotesInTheAuditEvent(t *testing.T) {
	g, _ := start(t)
	noting := startAdmitter(t, func(asked) answered {
		return answered{Allowed: true, AuditAnnotations: map[string]string{"seen": "yes"}}
	})
	down := startAdmitter(t, allowing)
	down.Close()
	g.Post("/apply", fileOf(securedNamespace("default", "audit: restricted"),
		noting.configuration("Mutating", "noting", onCreating("pods"), ""), down.configuration("Validating", "down", onCreating("pods"), "failurePolicy: Ignore"),
		boundPolicy("Validating", onCreating("pods"), `validations: [{expression: "false", message: never}],
			auditAnnotations: [{key: image, valueExpression: "string(object.spec.containers[0].image)"}]`, "validationActions: [Audit]"))).Want(200)
	g.Post(pods, podWith("p", "", "")).Want(201)
	notes := auditedEvents(g, "object=pod/p")[0].Annotations
	for key, want := range map[string]string{
		"pod-security.kubernetes.io/audit-violations":                     `would violate PodSecurity "restricted:latest"`,
		"mutation.webhook.admission.k8s.io/round_0_index_0":               `"webhook":"noting.example.com","mutated":false`,
		"failed-open.validating.webhook.admission.k8s.io/round_0_index_0": "down.example.com",
		"validation.policy.admission.k8s.io/validation_failure":           `"message":"never","policy":"p"`,
		"noting.example.com/seen":                                         "yes",
		"p/image":                                                         "i",
	} {
		if !strings.Contains(notes[key], want) {
			t.Errorf("%s is %q, want %q in it", key, notes[key], want)
		}
	}
}
