// Package rpc is the gateway's gRPC front, for the other services. Each is known by its certificate.
package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/views"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
)

// maxRequestBytes bounds one call, which may hold many transactions.
const maxRequestBytes = 64 << 20

// NewServer returns a server that insists on a client certificate.
func NewServer(config *tls.Config, objects *Objects, following *Feed, certificates *Certificates, streams wherryv1.StreamServiceServer) *grpc.Server {
	config.ClientAuth = tls.RequireAndVerifyClientCert
	entrance := door{objects.Audit, objects.Pipeline.Replica}
	server := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(config)),
		grpc.UnaryInterceptor(entrance.unary), grpc.StreamInterceptor(entrance.stream),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.StaticStreamWindowSize(feed.StreamWindow), grpc.StaticConnWindowSize(feed.ConnectionWindow),
		grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 15 * time.Second, Timeout: 15 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}))
	wherryv1.RegisterObjectServiceServer(server, objects)
	wherryv1.RegisterFeedServiceServer(server, following)
	wherryv1.RegisterCertificateServiceServer(server, certificates)
	wherryv1.RegisterStreamServiceServer(server, streams)
	return server
}

// caller returns the service behind a call, and the views that it may follow.
func caller(ctx context.Context) (auth.User, []string, error) {
	subject, _ := pki.Caller(ctx)
	user := auth.User{Subject: subject}
	allowed := auth.Views(user)
	if len(allowed) == 0 {
		return user, nil, status.Errorf(codes.PermissionDenied, "%q is not one of the cluster's services", user.Name)
	}
	return user, allowed, nil
}

func asRPCError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pipeline.ErrTermEnded):
		return status.Error(codes.Aborted, err.Error())
	case errors.Is(err, views.ErrGone):
		return status.Error(codes.OutOfRange, err.Error())
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	}
	return status.Error(codes.Unavailable, err.Error())
}
