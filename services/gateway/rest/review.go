package rest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/internal/pki"
)

// question reads and validates a body of a kind that is never stored.
func (c *call) question() (options metav1.CreateOptions, object kinds.Object, err error) {
	if err := cmp.Or(c.options(&options), invalidOptions("CreateOptions", metavalidation.ValidateCreateOptions(&options))); err != nil {
		return options, nil, err
	}
	media, body, err := c.body()
	if err != nil {
		return options, nil, err
	}
	kind := c.target.BodyKind()
	object, oddities, err := codec.DecodeObject(media, body, kind)
	if c.target.Validation = options.FieldValidation; err == nil {
		err = c.target.Judge(oddities, func(warning string) { addWarnings(c.w, []string{warning}) })
	}
	if err != nil {
		return options, nil, err
	}
	if namespace := object.GetNamespace(); kind.Namespaced && namespace != "" && namespace != c.target.Namespace {
		return options, nil, apierrors.NewBadRequest(fmt.Sprintf("the body's namespace, %s, is not that of the path", namespace))
	}
	object.SetNamespace(c.target.Namespace)
	if faults := kind.Validate(object, nil, ""); len(faults) > 0 {
		return options, nil, apierrors.NewInvalid(kind.GroupKind(), object.GetName(), faults)
	}
	return options, object, nil
}

// review answers a question by filling in its status.
func (c *call) review() error {
	options, object, err := c.question()
	if err != nil {
		return err
	}
	switch asked := object.(type) {
	case *authenticationv1.SelfSubjectReview:
		asked.ObjectMeta, asked.Status.UserInfo = metav1.ObjectMeta{CreationTimestamp: metav1.Now()}, c.user.Info()
	case *authenticationv1.TokenReview:
		asked.Status, err = c.reviewToken(asked.Spec)
	case *authenticationv1.TokenRequest:
		if asked.Name = cmp.Or(asked.Name, c.target.Name); asked.Name != c.target.Name {
			return apierrors.NewInvalid(kinds.TokenRequest.GroupKind(), c.target.Name, field.ErrorList{
				field.Invalid(field.NewPath("metadata", "name"), asked.Name, "must be the ServiceAccount's name, or left out"),
			})
		}
		if err := c.admit(pipeline.Writing(c.target, asked, nil), len(options.DryRun) > 0); err != nil {
			return err
		}
		err = c.Authenticator.Issue(c.r.Context(), asked)
	case *authorizationv1.SelfSubjectAccessReview:
		asked.Status, err = c.reviewAccess(authorizationv1.SubjectAccessReviewSpec{
			User: c.user.Name, Groups: c.user.Groups, ResourceAttributes: asked.Spec.ResourceAttributes, NonResourceAttributes: asked.Spec.NonResourceAttributes,
		})
	case *authorizationv1.SubjectAccessReview:
		asked.Status, err = c.reviewAccess(asked.Spec)
	case *authorizationv1.LocalSubjectAccessReview:
		asked.Status, err = c.reviewAccess(asked.Spec)
	case *authorizationv1.SelfSubjectRulesReview:
		asked.Status, err = c.reviewRules(asked.Spec.Namespace)
		asked.ObjectMeta, asked.Spec = metav1.ObjectMeta{}, authorizationv1.SelfSubjectRulesReviewSpec{}
	}
	if err != nil {
		return err
	}
	return c.answer(http.StatusCreated, object)
}

func (c *call) reviewToken(asked authenticationv1.TokenReviewSpec) (status authenticationv1.TokenReviewStatus, err error) {
	if asked.Token == "" {
		return status, apierrors.NewBadRequest("a TokenReview needs spec.token")
	}
	user, audiences, err := c.Authenticator.Review(c.r.Context(), asked.Token, asked.Audiences)
	if errors.Is(err, auth.ErrBadToken) {
		return authenticationv1.TokenReviewStatus{Error: err.Error()}, nil
	}
	return authenticationv1.TokenReviewStatus{Authenticated: true, User: user.Info(), Audiences: audiences}, err
}

func (c *call) reviewAccess(asked authorizationv1.SubjectAccessReviewSpec) (status authorizationv1.SubjectAccessReviewStatus, err error) {
	var action auth.Action
	if a := asked.ResourceAttributes; a != nil {
		action = auth.Action{Verb: a.Verb, GroupResource: schema.GroupResource{Group: a.Group, Resource: a.Resource}, Subresource: a.Subresource, Namespace: a.Namespace, Name: a.Name}
	} else {
		action = auth.Action{Verb: asked.NonResourceAttributes.Verb, Path: cmp.Or(asked.NonResourceAttributes.Path, "/")}
	}
	user := auth.User{Subject: pki.Subject{Name: asked.User, Groups: asked.Groups}}
	status.Allowed, status.Reason, err = c.Authorizer.Decide(c.r.Context(), user, action)
	return status, err
}

func (c *call) reviewRules(namespace string) (status authorizationv1.SubjectRulesReviewStatus, err error) {
	if namespace == "" {
		return status, apierrors.NewBadRequest("a SelfSubjectRulesReview needs spec.namespace")
	}
	rules, err := c.Authorizer.Rules(c.r.Context(), c.user, namespace)
	status.ResourceRules, status.NonResourceRules = []authorizationv1.ResourceRule{}, []authorizationv1.NonResourceRule{}
	for _, r := range rules {
		if len(r.Resources) > 0 {
			status.ResourceRules = append(status.ResourceRules, authorizationv1.ResourceRule{Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames})
		} else {
			status.NonResourceRules = append(status.NonResourceRules, authorizationv1.NonResourceRule{Verbs: r.Verbs, NonResourceURLs: r.NonResourceURLs})
		}
	}
	return status, err
}
