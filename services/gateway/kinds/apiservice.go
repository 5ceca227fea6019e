package kinds

import (
	"context"
	"fmt"

	"k8s.io/kube-aggregator/pkg/apis/apiregistration"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	registrationvalidation "k8s.io/kube-aggregator/pkg/apis/apiregistration/validation"
	registrationconfiguration "k8s.io/kube-aggregator/pkg/client/applyconfiguration"

	"wherry.dev/wherry/services/internal/check"
)

type apiService = registrationv1.APIService

// APIService says who serves one version of an API group. Package aggregation acts on it.
var APIService = define(Kind{
	GroupVersionKind: registrationv1.SchemeGroupVersion.WithKind("APIService"),
	Plural:           "apiservices",
	StatusAlone:      true,
	Categories:       []string{"api-extensions"},
	VersionRequired:  true,
	Types:            registrationconfiguration.NewTypeConverter,
	Columns:          columns{nameColumn, text("Service", "Who serves it."), text("Available", "Whether it answers."), ageColumn},
}, rules[apiService]{
	list:           &registrationv1.APIServiceList{},
	name:           nameIsPathSegment,
	bareFinalizers: true,
	defaults:       registrationv1.SetObjectDefaults_APIService,
	prepare: func(s, old *apiService) {
		if old != nil {
			s.Status = old.Status
		} else if s.Status = (registrationv1.APIServiceStatus{}); s.Spec.Service == nil {
			helper.SetAPIServiceCondition(s, helper.NewLocalAvailableAPIServiceCondition())
		}
	},
	validate: func(at check.Field, s, _ *apiService) {
		at.Add(registrationvalidation.ValidateAPIService(context.Background(), unversionedAPIService(s))...)
	},
	parts: map[string]part[apiService]{"status": {
		func(s, old *apiService) { s.Spec = old.Spec },
		func(at check.Field, s, _ *apiService) {
			at.Add(registrationvalidation.ValidateAPIServiceStatus(&unversionedAPIService(s).Status, at.Child("status").Path())...)
		},
	}},
	cells: func(s *apiService) []any {
		server, available := "Local", string(registrationv1.ConditionUnknown)
		if service := s.Spec.Service; service != nil {
			server = service.Namespace + "/" + service.Name
		}
		if c := helper.GetAPIServiceConditionByType(s, registrationv1.Available); c != nil {
			if available = string(c.Status); c.Status != registrationv1.ConditionTrue && c.Reason != "" {
				available = fmt.Sprintf("%s (%s)", c.Status, c.Reason)
			}
		}
		return []any{s.Name, server, available, age(s)}
	},
})

// unversionedAPIService returns the form that the validation library takes.
func unversionedAPIService(s *apiService) *apiregistration.APIService {
	converted := &apiregistration.APIService{}
	// It only copies fields, and cannot fail.
	_ = registrationv1.Convert_v1_APIService_To_apiregistration_APIService(s, converted, nil)
	return converted
}
