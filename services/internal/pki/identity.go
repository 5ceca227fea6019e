package pki

import (
	"context"
	"crypto/x509"
	"slices"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
)

// Subject is who a certificate speaks for.
type Subject struct {
	Name   string
	Groups []string
	// Hosts are the names and addresses that it may serve. With none it is a client's certificate.
	Hosts []string
}

const (
	nodePrefix  = "system:node:"
	nodeGroup   = "system:nodes"
	proxyPrefix = "system:proxy:"
	proxyGroup  = "system:proxies"
)

// The control plane's identities have Kubernetes' names, so that people recognise them.
var (
	Controller = Subject{Name: "system:kube-controller-manager"}
	Scheduler  = Subject{Name: "system:kube-scheduler"}
)

// Agent returns the identity of a node's agent.
func Agent(node string) Subject {
	return Subject{Name: nodePrefix + node, Groups: []string{nodeGroup}}
}

// Proxy returns the identity of a node's proxy.
func Proxy(node string) Subject {
	return Subject{Name: proxyPrefix + node, Groups: []string{proxyGroup}}
}

// AgentOf returns the node whose agent s is.
func (s Subject) AgentOf() (node string, ok bool) { return s.node(nodePrefix, nodeGroup) }

// ProxyOf returns the node whose proxy s is.
func (s Subject) ProxyOf() (node string, ok bool) { return s.node(proxyPrefix, proxyGroup) }

func (s Subject) node(prefix, group string) (string, bool) {
	node, ok := strings.CutPrefix(s.Name, prefix)
	if !ok || node == "" || !slices.Contains(s.Groups, group) {
		return "", false
	}
	return node, true
}

// SubjectOf returns who a client's certificate speaks for.
func SubjectOf(cert *x509.Certificate) Subject {
	return Subject{Name: cert.Subject.CommonName, Groups: slices.Clone(cert.Subject.Organization)}
}

// CallerCertificate returns the verified certificate behind a gRPC call, or nil.
func CallerCertificate(ctx context.Context) *x509.Certificate {
	if from, ok := peer.FromContext(ctx); ok {
		if info, ok := from.AuthInfo.(credentials.TLSInfo); ok && len(info.State.VerifiedChains) > 0 {
			return info.State.VerifiedChains[0][0]
		}
	}
	return nil
}

// Caller returns the subject of the verified certificate behind a gRPC call.
func Caller(ctx context.Context) (Subject, bool) {
	if cert := CallerCertificate(ctx); cert != nil {
		return SubjectOf(cert), true
	}
	return Subject{}, false
}
