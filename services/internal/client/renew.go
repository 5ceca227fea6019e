package client

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/pki"
)

func keepRenewing(own *pki.Credentials, conn *grpc.ClientConn, applicant join.Applicant) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		own.Keep(ctx, func(ctx context.Context) ([]byte, error) {
			// No connection can be opened with an expired certificate.
			if applicant.Token != "" && time.Now().After(own.Certificate().NotAfter) {
				return applicant.Recertify(ctx)
			}
			answer, err := wherryv1.NewCertificateServiceClient(conn).Renew(ctx, &wherryv1.RenewRequest{}, grpc.WaitForReady(true))
			return answer.GetCertificate(), err
		})
	})
	return func() { cancel(); running.Wait() }
}
