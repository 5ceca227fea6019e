package auth

import (
	"context"
	"slices"
)

// Allows is Decide by the rights that this gateway has heard of, so a refusal costs no look at the
// database. It is for the many questions that follow one which Decide has just refused.
func (a *Authorizer) Allows(ctx context.Context, user User, action Action) (bool, error) {
	if slices.Contains(user.Groups, Masters) || servicePermitted(user, action) {
		return true, nil
	}
	current, err := a.current(ctx)
	return err == nil && current.allows(user, action) != "", err
}
