package client

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/pki"
)

func keepRenewing(own *pki.Credentials, conn *grpc.ClientConn) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		own.Keep(ctx, func(ctx context.Context) ([]byte, error) {
			answer, err := wherryv1.NewCertificateServiceClient(conn).Renew(ctx, &wherryv1.RenewRequest{}, grpc.WaitForReady(true))
			return answer.GetCertificate(), err
		})
	})
	return func() { cancel(); running.Wait() }
}
