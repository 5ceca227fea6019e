package host

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/e2e/cluster"
)

// certify returns an hour's certificate in PEM: for a key, or with none for a new authority.
func certify(u *cluster.User, from time.Time, request []byte) string {
	own, signer, err := ed25519.GenerateKey(rand.Reader)
	u.Check(err)
	stub := &x509.CertificateRequest{PublicKey: own}
	if request != nil {
		stub, err = x509.ParseCertificateRequest(request)
		u.Check(err)
	}
	template := &x509.Certificate{NotBefore: from, NotAfter: from.Add(time.Hour), IsCA: request == nil, BasicConstraintsValid: true}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, stub.PublicKey, signer)
	u.Check(err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encoded}))
}

func TestAPodGetsItsCertificateAndFollowsItsTrustBundles(t *testing.T) {
	u := newUser(t)
	signer, now := "example.com/"+u.Namespace, time.Now().Truncate(time.Second)
	trust := func(name, live, anchors string) {
		u.Apply(fmt.Sprintf(`{apiVersion: certificates.k8s.io/v1, kind: ClusterTrustBundle,
  metadata: {name: "example.com:%s:%s", labels: {live: %q, test: %[1]s}}, spec: {signerName: %[4]s, trustBundle: %[5]q}}`, u.Namespace, name, live, signer, anchors))
	}
	defer u.Try("delete", "clustertrustbundles", "-l", "test="+u.Namespace)
	first, second := certify(u, now, nil), certify(u, now, nil)
	u.Apply(cluster.Pod{Name: "app", Container: "volumeMounts: [{name: v, mountPath: /tls}]", Spec: fmt.Sprintf(
		"volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {signerName: %s, labelSelector: {matchLabels: {live: 'yes'}}, path: roots}}, "+
			"{podCertificate: {signerName: %[1]s, keyType: ECDSAP256, credentialBundlePath: both, keyPath: key, certificateChainPath: chain}}]}}]", signer)}.Manifest())
	trust("b", "no", second)
	u.AwaitEvents("no clustertrustbundle of the signer")
	trust("a", "yes", first)
	u.AwaitEvents("has not issued the certificate yet")

	requests := u.CertificatesV1().PodCertificateRequests(u.Namespace)
	var request certificatesv1.PodCertificateRequest
	u.Until("the node asks", func() error {
		list, err := requests.List(t.Context(), metav1.ListOptions{})
		if u.Check(err); len(list.Items) > 0 {
			request = list.Items[0]
		}
		return cluster.Unless(len(list.Items) == 1, "there are %d requests", len(list.Items))
	})
	after := func(d time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(d)} }
	request.Status = certificatesv1.PodCertificateRequestStatus{
		CertificateChain: certify(u, now, request.Spec.StubPKCS10Request), NotBefore: after(0), BeginRefreshAt: after(time.Hour / 2), NotAfter: after(time.Hour),
		Conditions: []metav1.Condition{{Type: "Issued", Status: metav1.ConditionTrue, Reason: "Test", LastTransitionTime: *after(0)}},
	}
	_, err := requests.UpdateStatus(t.Context(), &request, metav1.UpdateOptions{})
	u.Check(err)
	u.AwaitPod("app", "is ready", cluster.IsReady)
	read := func(name string) string { return u.Exec("app", "cat", "/tls/"+name) + "\n" }
	for _, files := range [][2]string{{"both", "both"}, {"chain", "key"}} {
		_, err = tls.X509KeyPair([]byte(read(files[0])), []byte(read(files[1])))
		u.Check(err)
	}

	u.Check(cluster.Unless(!strings.Contains(read("roots"), second), "a bundle with other labels is trusted"))
	trust("b", "yes", second)
	u.Until("the file has both", func() error {
		roots := read("roots")
		return cluster.Unless(strings.Contains(roots, first) && strings.Contains(roots, second), "it has\n%s", roots)
	})
}
