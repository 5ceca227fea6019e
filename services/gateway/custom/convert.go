package custom

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/webhook"
)

const conversionTimeout = 30 * time.Second

func (r *resource) find(apiVersion string) *servedVersion {
	for _, v := range r.versions {
		if v.apiVersion() == apiVersion {
			return v
		}
	}
	return nil
}

// Load implements kinds.Custom. The schema may have changed since the object was stored.
func (v *servedVersion) Load(object kinds.Object) (kinds.Object, error) {
	if stored := v.find(own(object).APIVersion); stored != nil {
		if _, err := stored.Prune(object); err != nil {
			return nil, err
		}
		stored.kind.Default(object)
	}
	return v.Convert(object, v.apiVersion())
}

// Convert implements kinds.Custom.
func (r *resource) Convert(object kinds.Object, apiVersion string) (_ kinds.Object, err error) {
	from, to := own(object), r.find(cmp.Or(apiVersion, r.versions[0].apiVersion()))
	if from.APIVersion == to.apiVersion() {
		return object, nil
	}
	converted := from.deepCopy()
	converted.APIVersion = to.apiVersion()
	// Field tracking also converts empty objects, which a webhook has no use for.
	if conversion := r.definition.Spec.Conversion; conversion.Strategy == apiextensionsv1.WebhookConverter && (len(from.Content) > 0 || from.Name != "") {
		if err := r.ask(conversion.Webhook, from, converted); err != nil {
			return nil, apierrors.NewInternalError(fmt.Errorf("conversion webhook for %s failed: %w", from.GroupVersionKind(), err))
		}
	}
	_, err = to.Prune(converted)
	return converted, err
}

// ask has the webhook convert an object, and takes into converted what a webhook may change.
func (r *resource) ask(config *apiextensionsv1.WebhookConversion, from, converted *Object) error {
	raw, err := json.Marshal(from)
	if err != nil {
		return err
	}
	// The two versions of a review differ only in name.
	reviewVersion := "v1"
	for _, known := range config.ConversionReviewVersions {
		if known == "v1" || known == "v1beta1" {
			reviewVersion = known
			break
		}
	}
	question := apiextensionsv1.ConversionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: apiextensionsv1.GroupName + "/" + reviewVersion, Kind: "ConversionReview"},
		Request:  &apiextensionsv1.ConversionRequest{UID: uuid.NewUUID(), DesiredAPIVersion: converted.APIVersion, Objects: []runtime.RawExtension{{Raw: raw}}},
	}
	review, err := webhook.Call(context.Background(), r.webhooks, addressOf(config.ClientConfig), conversionTimeout, question)
	switch response := review.Response; {
	case err != nil:
		return err
	case response == nil || reviewVersion == "v1" && response.UID != question.Request.UID:
		return errors.New("its answer is not a response to the request")
	case response.Result.Status != metav1.StatusSuccess:
		return errors.New(cmp.Or(response.Result.Message, "it did not report success"))
	case len(response.ConvertedObjects) != 1:
		return fmt.Errorf("it returned %d objects for one", len(response.ConvertedObjects))
	}
	var answer Object
	if err := json.Unmarshal(review.Response.ConvertedObjects[0].Raw, &answer); err != nil {
		return err
	}
	if answer.TypeMeta != converted.TypeMeta || answer.Name != from.Name || answer.Namespace != from.Namespace || answer.UID != from.UID {
		return fmt.Errorf("it must return the same object as a %s", converted.GroupVersionKind())
	}
	converted.Content, converted.Labels, converted.Annotations = answer.Content, answer.Labels, answer.Annotations
	at := field.NewPath("metadata")
	return append(metavalidation.ValidateLabels(answer.Labels, at.Child("labels")), apivalidation.ValidateAnnotations(answer.Annotations, at.Child("annotations"))...).ToAggregate()
}

func addressOf(config *apiextensionsv1.WebhookClientConfig) webhook.Address {
	address := webhook.Address{URL: ptr.Deref(config.URL, ""), CABundle: config.CABundle}
	if s := config.Service; s != nil {
		address.Service, address.Path = webhook.Service{Namespace: s.Namespace, Name: s.Name, Port: ptr.Deref(s.Port, 443)}, ptr.Deref(s.Path, "")
	}
	return address
}
