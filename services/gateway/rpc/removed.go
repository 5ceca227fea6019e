package rpc

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/internal/pki"
)

// admit returns the service behind a call, unless its node has been removed.
func (d door) admit(ctx context.Context) (auth.User, error) {
	user, _, err := caller(ctx)
	if err != nil {
		return user, err
	}
	if err = auth.CheckAdmitted(ctx, d.objects, pki.CallerCertificate(ctx)); errors.Is(err, auth.ErrRemoved) {
		return user, status.Error(codes.PermissionDenied, err.Error())
	}
	return user, asRPCError(err)
}

// whileAdmitted returns a context that ends when the caller's node is removed.
func (d door) whileAdmitted(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	cert := pki.CallerCertificate(ctx)
	if _, _, joined := pki.AdmissionOf(cert); !joined {
		return ctx, cancel
	}
	go func() {
		defer cancel()
		for {
			changed := d.objects.Changed(kinds.Secret.Resource())
			if errors.Is(auth.CheckAdmitted(ctx, d.objects, cert), auth.ErrRemoved) {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, cancel
}
