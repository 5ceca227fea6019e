package rpc

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/pki"
)

// Some clients read their token only once. So, as in Kubernetes, the one that admission mounts, which
// is known by its odd lifetime, stays valid for a year, though it is replaced as often as any other.
const (
	mountedSeconds  = 3607
	extendedSeconds = 365 * 24 * 3600
)

// Tokens serves TokenService.
type Tokens struct {
	wherryv1.UnimplementedTokenServiceServer
	Replica *replica.Replica
	Issuer  *auth.Tokens
}

// Issue gives an agent a token that one of its pods has asked for, and that dies with the pod.
func (t *Tokens) Issue(ctx context.Context, asked *wherryv1.IssueRequest) (*wherryv1.IssueResponse, error) {
	caller, _ := pki.Caller(ctx)
	node, isAgent := caller.AgentOf()
	pod, err := replica.Find[*corev1.Pod](ctx, t.Replica, kinds.Pod, asked.GetNamespace(), asked.GetPod())
	if err != nil {
		return nil, asRPCError(err)
	}
	if !isAgent || pod == nil || pod.Spec.NodeName != node || string(pod.UID) != asked.GetPodUid() {
		return nil, status.Errorf(codes.PermissionDenied, "%q does not run the pod %s/%s", caller.Name, asked.GetNamespace(), asked.GetPod())
	}
	source := tokenSource(pod, asked.GetVolume(), asked.GetPath())
	if source == nil {
		return nil, status.Errorf(codes.PermissionDenied, "pod %s has no token at %q in its volume %q", pod.Name, asked.GetPath(), asked.GetVolume())
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: source.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	request.Namespace, request.Name = pod.Namespace, pod.Spec.ServiceAccountName
	audit.Concern(ctx, "create", auditv1.ObjectReference{Resource: "serviceaccounts", Subresource: "token", Namespace: pod.Namespace, Name: request.Name})
	if source.Audience != "" {
		request.Spec.Audiences = []string{source.Audience}
	} else if *source.ExpirationSeconds == mountedSeconds {
		request.Spec.ExpirationSeconds = new(int64(extendedSeconds))
	}
	if err := t.Issuer.Issue(ctx, request); err != nil {
		return nil, asRPCError(err)
	}
	return &wherryv1.IssueResponse{Token: request.Status.Token, LifetimeSeconds: *source.ExpirationSeconds}, nil
}

func tokenSource(pod *corev1.Pod, volumeName, path string) *corev1.ServiceAccountTokenProjection {
	for _, volume := range pod.Spec.Volumes {
		if volume.Name != volumeName || volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if token := source.ServiceAccountToken; token != nil && token.Path == path {
				return token
			}
		}
	}
	return nil
}
