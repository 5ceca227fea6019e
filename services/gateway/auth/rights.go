package auth

import (
	"context"
	"slices"
)

// Rights returns the test of what a user may do, for a caller who has many objects to ask about. It
// goes by the roles that the replica has now, so the caller syncs first.
func (a *Authorizer) Rights(ctx context.Context, user User) (func(Action) bool, error) {
	if slices.Contains(user.Groups, Masters) {
		return func(Action) bool { return true }, nil
	}
	current, err := a.current(ctx)
	return func(action Action) bool { return servicePermitted(user, action) || current.allows(user, action) != "" }, err
}
