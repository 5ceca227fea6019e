package rpc

import (
	"context"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/pki"
)

// Certificates renews the services' certificates.
type Certificates struct {
	wherryv1.UnimplementedCertificateServiceServer

	Authority *pki.Authority
}

// Renew implements wherryv1.CertificateServiceServer.
func (c *Certificates) Renew(ctx context.Context, _ *wherryv1.RenewRequest) (*wherryv1.RenewResponse, error) {
	old := pki.CallerCertificate(ctx)
	renewed, err := c.Authority.Renew(old, pki.LifetimeOf(old))
	return &wherryv1.RenewResponse{Certificate: renewed}, asRPCError(err)
}
