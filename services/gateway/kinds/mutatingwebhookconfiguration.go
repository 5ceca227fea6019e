package kinds

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"wherry.dev/wherry/services/gateway/kinds/policyspec"
	"wherry.dev/wherry/services/internal/check"
)

// MutatingWebhookConfiguration names servers that may change the objects in requests.
var MutatingWebhookConfiguration = define(Kind{
	GroupVersionKind: admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"),
	Plural:           "mutatingwebhookconfigurations",
	Categories:       []string{"api-extensions"},
	VersionRequired:  true,
	Columns:          ValidatingWebhookConfiguration.Columns,
}, rules[admissionv1.MutatingWebhookConfiguration]{
	list:           &admissionv1.MutatingWebhookConfigurationList{},
	bareFinalizers: true,
	defaults: func(c *admissionv1.MutatingWebhookConfiguration) {
		for i := range c.Webhooks {
			policyspec.DefaultMutating(&c.Webhooks[i])
		}
	},
	validate: func(at check.Field, c, _ *admissionv1.MutatingWebhookConfiguration) {
		policyspec.ValidateMutating(at.Child("webhooks"), c.Webhooks)
	},
	changed: func(c, old *admissionv1.MutatingWebhookConfiguration) bool {
		return check.Differ(c.Webhooks, old.Webhooks)
	},
	cells: func(c *admissionv1.MutatingWebhookConfiguration) []any {
		return []any{c.Name, int64(len(c.Webhooks)), age(c)}
	},
})
