package kinds

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"wherry.dev/wherry/services/gateway/kinds/policyspec"
	"wherry.dev/wherry/services/internal/check"
)

// ValidatingWebhookConfiguration names servers that may refuse requests.
var ValidatingWebhookConfiguration = define(Kind{
	GroupVersionKind: admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"),
	Plural:           "validatingwebhookconfigurations",
	Categories:       []string{"api-extensions"},
	VersionRequired:  true,
	Columns:          columns{nameColumn, integer("Webhooks", "How many webhooks there are."), ageColumn},
}, rules[admissionv1.ValidatingWebhookConfiguration]{
	list:           &admissionv1.ValidatingWebhookConfigurationList{},
	bareFinalizers: true,
	defaults: func(c *admissionv1.ValidatingWebhookConfiguration) {
		for i := range c.Webhooks {
			policyspec.DefaultValidating(&c.Webhooks[i])
		}
	},
	validate: func(at check.Field, c, _ *admissionv1.ValidatingWebhookConfiguration) {
		policyspec.ValidateValidating(at.Child("webhooks"), c.Webhooks)
	},
	changed: func(c, old *admissionv1.ValidatingWebhookConfiguration) bool {
		return check.Differ(c.Webhooks, old.Webhooks)
	},
	cells: func(c *admissionv1.ValidatingWebhookConfiguration) []any {
		return []any{c.Name, int64(len(c.Webhooks)), age(c)}
	},
})
