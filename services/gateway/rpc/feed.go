package rpc

import (
	"context"
	"net"
	"net/netip"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/bus"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/views"
)

// snapshotPartBytes is about how large each message of a snapshot is.
const snapshotPartBytes = 1 << 20

// Feed starts and repairs subscriptions, and takes reports.
type Feed struct {
	wherryv1.UnimplementedFeedServiceServer

	Views     *views.Views
	Bus       *bus.Bus
	Readiness *readiness.Monitor
	// ReachedAt hears at which of its addresses a node has found this gateway.
	ReachedAt func(netip.Addr)
}

func mayFollow(ctx context.Context, view string) error {
	user, allowed, err := caller(ctx)
	if err == nil && !slices.Contains(allowed, view) {
		return status.Errorf(codes.PermissionDenied, "%q may not follow the view %q", user.Name, view)
	}
	return err
}

// Subscribe implements wherryv1.FeedServiceServer.
func (f *Feed) Subscribe(request *wherryv1.SubscribeRequest, stream wherryv1.FeedService_SubscribeServer) error {
	ctx := stream.Context()
	if err := mayFollow(ctx, request.GetView()); err != nil {
		return err
	}
	subscription, objects, err := f.Views.Subscribe(ctx, request.GetView())
	if err != nil {
		return asRPCError(err)
	}
	defer subscription.Close()
	f.noteAddress(ctx)

	part := &wherryv1.SubscribeResponse{Subscription: &wherryv1.Subscription{
		Subject: subscription.Subject, Ticket: f.Bus.Ticket(subscription.Subject),
		Revision: subscription.Revision, Resources: subscription.Resources,
	}}
	size := 0
	for _, object := range objects {
		part.Objects = append(part.Objects, object)
		if size += len(object.GetObject()); size > snapshotPartBytes {
			if err := stream.Send(part); err != nil {
				return err
			}
			part, size = &wherryv1.SubscribeResponse{}, 0
		}
	}
	part.Complete = true
	if err := stream.Send(part); err != nil {
		return err
	}
	select {
	case <-subscription.Ended:
		return status.Error(codes.OutOfRange, "the view has started over")
	case <-ctx.Done():
		return nil
	}
}

func (f *Feed) noteAddress(ctx context.Context) {
	user, _, _ := caller(ctx)
	if _, isProxy := user.ProxyOf(); isProxy {
		from, _ := peer.FromContext(ctx)
		if local, ok := from.LocalAddr.(*net.TCPAddr); ok {
			f.ReachedAt(local.AddrPort().Addr().Unmap())
		}
	}
}

// Refill implements wherryv1.FeedServiceServer.
func (f *Feed) Refill(ctx context.Context, request *wherryv1.RefillRequest) (*wherryv1.RefillResponse, error) {
	if err := mayFollow(ctx, request.GetView()); err != nil {
		return nil, err
	}
	interval, err := f.Views.Refill(ctx, request.GetView(), request.GetSubject(), request.GetAfter(), request.GetWait())
	if err != nil {
		return nil, asRPCError(err)
	}
	return &wherryv1.RefillResponse{Interval: interval}, nil
}

// Report implements wherryv1.FeedServiceServer.
func (f *Feed) Report(ctx context.Context, request *wherryv1.ReportRequest) (*wherryv1.ReportResponse, error) {
	user, _, err := caller(ctx)
	if err != nil {
		return nil, err
	}
	f.Readiness.Report(user.Name, request.GetRevision())
	f.Bus.Tell(bus.News{Reporter: user.Name, Revision: request.GetRevision()})
	return &wherryv1.ReportResponse{}, nil
}

// AwaitDrain implements wherryv1.FeedServiceServer.
func (f *Feed) AwaitDrain(ctx context.Context, request *wherryv1.AwaitDrainRequest) (*wherryv1.AwaitDrainResponse, error) {
	if _, _, err := caller(ctx); err != nil {
		return nil, err
	}
	return &wherryv1.AwaitDrainResponse{}, asRPCError(f.Readiness.AwaitDrain(ctx, request.GetNamespace(), types.UID(request.GetPodUid())))
}
