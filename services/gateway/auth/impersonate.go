package auth

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/audit"
)

// Impersonate returns the user that a request's headers ask for, or its caller if they ask for none.
func (a *Authenticator) Impersonate(r *http.Request, caller User) (User, error) {
	var user User
	var needs []Action
	need := func(group, resource, subresource, namespace, name string) {
		needs = append(needs, Action{Verb: "impersonate", GroupResource: schema.GroupResource{Group: group, Resource: resource}, Subresource: subresource, Namespace: namespace, Name: name})
	}
	user.Groups = slices.Clone(r.Header.Values(authenticationv1.ImpersonateGroupHeader))
	for _, group := range user.Groups {
		need("", "groups", "", "", group)
	}
	if user.UID = r.Header.Get(authenticationv1.ImpersonateUIDHeader); user.UID != "" {
		need(authenticationv1.GroupName, "uids", "", "", user.UID)
	}
	for header, values := range r.Header {
		if key, ok := strings.CutPrefix(header, authenticationv1.ImpersonateUserExtraHeaderPrefix); ok {
			unescaped, _ := url.PathUnescape(strings.ToLower(key))
			key = cmp.Or(unescaped, strings.ToLower(key))
			if user.Extra == nil {
				user.Extra = map[string]authenticationv1.ExtraValue{}
			}
			user.Extra[key] = values
			for _, value := range values {
				need(authenticationv1.GroupName, "userextras", key, "", value)
			}
		}
	}
	user.Name = r.Header.Get(authenticationv1.ImpersonateUserHeader)
	switch namespace, name, isAccount := splitAccount(user.Name); {
	case user.Name == "" && len(needs) == 0:
		return caller, nil
	case user.Name == "":
		return User{}, apierrors.NewBadRequest("impersonating a group, a uid or an extra needs Impersonate-User too")
	case isAccount:
		if need("", "serviceaccounts", "", namespace, name); len(user.Groups) == 0 {
			user.Groups = accountGroups(namespace)
		}
	default:
		need("", "users", "", "", user.Name)
	}
	audit.Impersonate(r.Context(), user.Info())
	for _, action := range needs {
		if err := a.Authorizer.Authorize(r.Context(), caller, action); err != nil {
			return User{}, err
		}
	}
	if !slices.Contains(user.Groups, Authenticated) && !slices.Contains(user.Groups, "system:unauthenticated") && user.Name != "system:anonymous" {
		user.Groups = append(user.Groups, Authenticated)
	}
	return user, nil
}
