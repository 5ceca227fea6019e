package pods

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/recipe"
)

// askAgain is how long a signer that has said no is left in peace, and the least between two certificates.
const askAgain = 5 * time.Minute

var errDenied = errors.New("the signer did not issue it")

func (w *worker) askForCertificates(ctx context.Context) {
	pod := w.seen.Pod
	for file, source := range recipe.Certificates(pod) {
		complain := func(err error) {
			w.publisher.tell("", corev1.EventTypeWarning, "FailedMount",
				fmt.Sprintf("MountVolume.SetUp failed for volume %q : failed to get a certificate from %s: %v", file.Volume, source.SignerName, err))
		}
		r := renewal{
			issue: func() (credential, error) {
				issued, err := w.certify(ctx, pod, source)
				if errors.Is(err, errDenied) {
					complain(err)
					service.Pause(ctx, askAgain)
				}
				return issued, err
			},
			deliver:  func(bundle string) { w.post(ctx, func() { w.tokens[file], w.remount = bundle, time.Now() }) },
			complain: complain,
		}
		w.tasks.Go(func() { r.run(ctx) })
	}
}

// certify makes a key, asks the signer for its certificate, and waits for the answer.
func (m *Manager) certify(ctx context.Context, pod *corev1.Pod, source *corev1.PodCertificateProjection) (credential, error) {
	var account *corev1.ServiceAccount
	var node *corev1.Node
	m.View.Read(func(s *cache.State) {
		account, _ = cache.ServiceAccounts.Get(s, pod.Namespace, pod.Spec.ServiceAccountName)
		node, _ = cache.Nodes.Get(s, "", m.Node)
	})
	if account == nil || node == nil {
		return credential{}, fmt.Errorf("serviceaccount %q or node %q not found", pod.Spec.ServiceAccountName, m.Node)
	}
	key, stub, err := newKey(source.KeyType)
	if err != nil {
		return credential{}, err
	}
	request := &certificatesv1.PodCertificateRequest{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: "req-" + string(uuid.NewUUID()),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}},
		},
		Spec: certificatesv1.PodCertificateRequestSpec{
			SignerName: source.SignerName, MaxExpirationSeconds: source.MaxExpirationSeconds, UnverifiedUserAnnotations: source.UserAnnotations,
			PodName: pod.Name, PodUID: pod.UID, ServiceAccountName: account.Name, ServiceAccountUID: account.UID,
			NodeName: types.NodeName(node.Name), NodeUID: node.UID, StubPKCS10Request: stub,
		},
	}
	revision, err := m.Gateway.Do(ctx, client.Create(request))
	if err == nil {
		err = m.View.Reach(ctx, revision)
	}
	if err != nil {
		return credential{}, err
	}
	answer, err := m.awaitAnswer(ctx, cache.RefOf(request))
	if err != nil {
		return credential{}, err
	}
	return credential{key + answer.CertificateChain, max(time.Until(answer.BeginRefreshAt.Time), askAgain)}, nil
}

// awaitAnswer returns the status of a request that has been granted.
func (m *Manager) awaitAnswer(ctx context.Context, ref cache.Ref) (*certificatesv1.PodCertificateRequestStatus, error) {
	for {
		advanced := m.View.Advanced()
		var request *certificatesv1.PodCertificateRequest
		m.View.Read(func(s *cache.State) { request, _ = cache.PodCertificateRequests.Get(s, ref.Namespace, ref.Name) })
		switch {
		case request == nil:
			return nil, errors.New("the request was deleted unanswered: see that the signer is running")
		case request.Status.BeginRefreshAt != nil:
			return &request.Status, nil
		case len(request.Status.Conditions) > 0:
			outcome := request.Status.Conditions[0]
			return nil, fmt.Errorf("%w (%s, %s): %s", errDenied, outcome.Type, outcome.Reason, outcome.Message)
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// newKey returns a private key in PEM, and the empty signing request that proves it.
func newKey(keyType string) (text string, stub []byte, err error) {
	var key crypto.Signer
	curves := map[string]elliptic.Curve{"ECDSAP256": elliptic.P256(), "ECDSAP384": elliptic.P384(), "ECDSAP521": elliptic.P521()}
	switch bits := map[string]int{"RSA3072": 3072, "RSA4096": 4096}[keyType]; {
	case bits > 0:
		key, err = rsa.GenerateKey(rand.Reader, bits)
	case curves[keyType] != nil:
		key, err = ecdsa.GenerateKey(curves[keyType], rand.Reader)
	case keyType == "ED25519":
		_, key, err = ed25519.GenerateKey(rand.Reader)
	default:
		err = fmt.Errorf("there is no keyType %q", keyType)
	}
	if err != nil {
		return "", nil, err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return "", nil, err
	}
	stub, err = x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})), stub, err
}
