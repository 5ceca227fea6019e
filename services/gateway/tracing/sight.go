package tracing

import (
	"context"

	"wherry.dev/wherry/services/gateway/auth"
)

// sight is what one user may read. It remembers its answers, because each refusal costs a look at the database.
type sight struct {
	authorizer *auth.Authorizer
	user       auth.User
	decided    map[auth.Action]bool
}

func newSight(authorizer *auth.Authorizer, user auth.User) *sight {
	return &sight{authorizer, user, map[auth.Action]bool{}}
}

// reaches reports whether the user could read an object, by its name or in a list.
func (s *sight) reaches(ctx context.Context, object Object) (bool, error) {
	all := auth.Action{Verb: "list", GroupResource: object.Kind.GroupResource(), Namespace: object.Namespace}
	every, one := all, all
	every.Verb, one.Verb, one.Name = "get", "get", object.Name
	if one.Group == "" && one.Resource == "namespaces" {
		// A role in a namespace can give rights to the namespace itself.
		one.Namespace = one.Name
	}
	for _, action := range []auth.Action{all, every} {
		allowed, known := s.decided[action]
		if !known {
			var err error
			if allowed, _, err = s.authorizer.Decide(ctx, s.user, action); err != nil {
				return false, err
			}
			s.decided[action] = allowed
		}
		if allowed {
			return true, nil
		}
	}
	// A trace can have thousands of names, and the refusals above have brought the rights up to date.
	return s.authorizer.Allows(ctx, s.user, one)
}
