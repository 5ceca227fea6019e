// Package policyspec holds the defaults and validation of admission webhooks and policies.
package policyspec

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

const (
	defaultTimeoutSeconds = 10
	maxTimeoutSeconds     = 30
	httpsPort             = 443
)

// DefaultValidating fills in what a validating webhook leaves out.
func DefaultValidating(w *admissionv1.ValidatingWebhook) {
	w.FailurePolicy = cmp.Or(w.FailurePolicy, new(admissionv1.Fail))
	w.MatchPolicy = cmp.Or(w.MatchPolicy, new(admissionv1.Equivalent))
	w.NamespaceSelector = cmp.Or(w.NamespaceSelector, &metav1.LabelSelector{})
	w.ObjectSelector = cmp.Or(w.ObjectSelector, &metav1.LabelSelector{})
	w.TimeoutSeconds = cmp.Or(w.TimeoutSeconds, new(int32(defaultTimeoutSeconds)))
	for i := range w.Rules {
		defaultRule(&w.Rules[i])
	}
	if service := w.ClientConfig.Service; service != nil {
		service.Port = cmp.Or(service.Port, new(int32(httpsPort)))
	}
}

// DefaultMutating fills in what a mutating webhook leaves out.
func DefaultMutating(w *admissionv1.MutatingWebhook) {
	shared := asValidating(w)
	DefaultValidating(&shared)
	w.FailurePolicy, w.MatchPolicy, w.TimeoutSeconds = shared.FailurePolicy, shared.MatchPolicy, shared.TimeoutSeconds
	w.NamespaceSelector, w.ObjectSelector = shared.NamespaceSelector, shared.ObjectSelector
	w.ReinvocationPolicy = cmp.Or(w.ReinvocationPolicy, new(admissionv1.NeverReinvocationPolicy))
}

func asValidating(w *admissionv1.MutatingWebhook) admissionv1.ValidatingWebhook {
	return admissionv1.ValidatingWebhook{
		Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy,
		NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, SideEffects: w.SideEffects,
		TimeoutSeconds: w.TimeoutSeconds, AdmissionReviewVersions: w.AdmissionReviewVersions, MatchConditions: w.MatchConditions,
	}
}

// ValidateMutating checks a list of mutating webhooks.
func ValidateMutating(at check.Field, webhooks []admissionv1.MutatingWebhook) {
	var shared []admissionv1.ValidatingWebhook
	for i, w := range webhooks {
		shared = append(shared, asValidating(&w))
		check.OneOf(at.Index(i).Child("reinvocationPolicy"), w.ReinvocationPolicy, admissionv1.IfNeededReinvocationPolicy, admissionv1.NeverReinvocationPolicy)
	}
	ValidateValidating(at, shared)
}

// ValidateValidating checks a list of validating webhooks.
func ValidateValidating(at check.Field, webhooks []admissionv1.ValidatingWebhook) {
	names := check.Unique[string]{}
	for i, w := range webhooks {
		at := at.Index(i)
		at.Add(validation.IsFullyQualifiedName(at.Child("name").Path(), w.Name)...)
		if w.Name != "" {
			names.Add(at.Child("name"), w.Name)
		}
		for j, rule := range w.Rules {
			validateRule(at.Child("rules").Index(j), rule)
		}
		check.OneOf(at.Child("failurePolicy"), w.FailurePolicy, admissionv1.Fail, admissionv1.Ignore)
		check.OneOf(at.Child("matchPolicy"), w.MatchPolicy, admissionv1.Equivalent, admissionv1.Exact)
		if w.SideEffects == nil {
			at.Child("sideEffects").Required("must be None or NoneOnDryRun")
		}
		check.OneOf(at.Child("sideEffects"), w.SideEffects, admissionv1.SideEffectClassNone, admissionv1.SideEffectClassNoneOnDryRun)
		check.Between(at.Child("timeoutSeconds"), w.TimeoutSeconds, 1, maxTimeoutSeconds)
		at.Child("namespaceSelector").Selector(w.NamespaceSelector)
		at.Child("objectSelector").Selector(w.ObjectSelector)
		validateClient(at.Child("clientConfig"), w.ClientConfig)
		validateReviewVersions(at.Child("admissionReviewVersions"), w.AdmissionReviewVersions)
		validateConditions(at.Child("matchConditions"), w.MatchConditions, false)
	}
}

func validateReviewVersions(at check.Field, versions []string) {
	if at.NotEmpty(len(versions)) && !slices.Contains(versions, "v1") && !slices.Contains(versions, "v1beta1") {
		at.Invalid(versions, "must include v1 or v1beta1")
	}
	for i, name := range versions {
		at.Index(i).Format(name, validation.IsDNS1035Label)
		if slices.Index(versions, name) < i {
			at.Index(i).Invalid(name, "is in the list twice")
		}
	}
}

func validateClient(at check.Field, client admissionv1.WebhookClientConfig) {
	switch service := client.Service; {
	case (client.URL == nil) == (service == nil):
		at.Required("needs exactly one of url and service")
	case service != nil:
		at = at.Child("service")
		// Kubernetes reports each of these two under the other's path.
		if service.Name == "" {
			at.Child("namespace").Required("the Service's name is missing")
		}
		if service.Namespace == "" {
			at.Child("name").Required("the Service's namespace is missing")
		}
		at.Child("port").Port(*service.Port)
		if route := ptr.Deref(service.Path, ""); route != "" && route != "/" {
			at.Child("path").Format(route, isServicePath)
		}
	default:
		target, err := url.Parse(*client.URL)
		if err != nil {
			at.Child("url").Required("must be a URL: " + err.Error())
		} else if target.Scheme != "https" || target.Host == "" || target.User != nil || target.RawQuery != "" || target.Fragment != "" {
			at.Child("url").Invalid(target.Redacted(), "must be https://HOST/PATH, with no user, query or fragment")
		}
	}
}

func isServicePath(route string) []string {
	route, absolute := strings.CutPrefix(route, "/")
	if !absolute {
		return []string{"must begin with '/'"}
	}
	var complaints []string
	for segment := range strings.SplitSeq(strings.TrimSuffix(route, "/"), "/") {
		for _, complaint := range validation.IsDNS1123Subdomain(segment) {
			complaints = append(complaints, fmt.Sprintf("segment %q: %s", segment, complaint))
		}
	}
	return complaints
}
