package extension

import (
	"fmt"
	"slices"
	"sync"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/webhook"
)

// hook is one webhook of a configuration.
type hook struct {
	matcher
	name, configuration string
	// revision is the configuration's.
	revision string
	address  webhook.Address
	timeout  time.Duration
	// reviewVersion is v1 or v1beta1, which differ only in what an answer may leave out.
	reviewVersion       string
	failsOpen, reinvoke bool
	// conditions is nil if there are none.
	conditions func() admissioncel.ConditionEvaluator
}

func newValidatingHooks(c *registrationv1.ValidatingWebhookConfiguration) (hooks []*hook) {
	for _, w := range c.Webhooks {
		hooks = append(hooks, newHook(c.ObjectMeta, w))
	}
	return hooks
}

func newMutatingHooks(c *registrationv1.MutatingWebhookConfiguration) (hooks []*hook) {
	for _, w := range c.Webhooks {
		h := newHook(c.ObjectMeta, registrationv1.ValidatingWebhook{
			Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy,
			NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, TimeoutSeconds: w.TimeoutSeconds,
			AdmissionReviewVersions: w.AdmissionReviewVersions, MatchConditions: w.MatchConditions,
		})
		h.reinvoke = ptr.Deref(w.ReinvocationPolicy, "") == registrationv1.IfNeededReinvocationPolicy
		hooks = append(hooks, h)
	}
	return hooks
}

// newHook does not look at sideEffects: every value that can be stored allows a dry run.
func newHook(configuration metav1.ObjectMeta, w registrationv1.ValidatingWebhook) *hook {
	match := registrationv1.MatchResources{NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchPolicy: w.MatchPolicy}
	for _, r := range w.Rules {
		match.ResourceRules = append(match.ResourceRules, rule{RuleWithOperations: r})
	}
	h := &hook{
		matcher: newMatcher(match), name: w.Name, configuration: configuration.Name, revision: configuration.ResourceVersion,
		address: webhook.Address{URL: ptr.Deref(w.ClientConfig.URL, ""), CABundle: w.ClientConfig.CABundle},
		timeout: time.Duration(ptr.Deref(w.TimeoutSeconds, 10)) * time.Second, reviewVersion: "v1", failsOpen: failsOpen(w.FailurePolicy),
	}
	if s := w.ClientConfig.Service; s != nil {
		h.address.Service, h.address.Path = webhook.Service{Namespace: s.Namespace, Name: s.Name, Port: ptr.Deref(s.Port, 443)}, ptr.Deref(s.Path, "")
	}
	if i := slices.IndexFunc(w.AdmissionReviewVersions, func(v string) bool { return v == "v1" || v == "v1beta1" }); i >= 0 {
		h.reviewVersion = w.AdmissionReviewVersions[i]
	}
	if len(w.MatchConditions) > 0 {
		h.conditions = sync.OnceValue(func() admissioncel.ConditionEvaluator {
			return compileConditions(plainCompiler(), w.MatchConditions, declarations{HasAuthorizer: true})
		})
	}
	return h
}

// wants returns the request as the webhook is to see it, or nil if it is not to be called.
func (h *hook) wants(r *request) (*view, error) {
	version, err := h.match(r)
	if version == nil {
		return nil, err
	}
	v, err := r.view(version)
	if err != nil || h.conditions == nil {
		return v, err
	}
	switch met, err := h.conditionsMet(r, v); {
	case met:
		return v, nil
	case !isFault(err):
		return nil, err
	case h.failsOpen:
		return nil, nil
	default:
		return nil, pipeline.DeniedError{StatusError: r.Forbid(fmt.Errorf("the match conditions of webhook %q failed: %w", h.name, err))}
	}
}

func (h *hook) conditionsMet(r *request, v *view) (bool, error) {
	in, err := r.inputOf(v, nil)
	if err != nil {
		return false, err
	}
	return in.meets(h.conditions())
}
