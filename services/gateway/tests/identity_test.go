package tests

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/users"
)

const (
	selfReviews     = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
	signingRequests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	secretsPath     = "/api/v1/namespaces/default/secrets"
)

// firstSeen watches a collection until an event is what the caller waits for.
func firstSeen[T any](t *testing.T, g *testbed.Gateway, collection string, wanted func(event string, object T) bool) T {
	t.Helper()
	response := g.Open("GET", collection+"?watch=1&timeoutSeconds=120", "")
	defer response.Body.Close()
	for events := json.NewDecoder(response.Body); ; {
		var event struct {
			Type   string
			Object T
		}
		if must(t, events.Decode(&event)); wanted(event.Type, event.Object) {
			return event.Object
		}
	}
}

func TestRotatingTheAdministratorsTokenHoldsAtOnce(t *testing.T) {
	g, _ := start(t)
	must(t, os.WriteFile(filepath.Join(g.Credentials, "token"), []byte("another\n"), 0o600))
	g.Get(pods).Want(401)
	g.WithToken("another").Get(pods).Want(200)
}

func TestAUserLastsAsLongAsTheirSecret(t *testing.T) {
	g, _ := start(t)
	other := g.StartGateway()
	add := func(name, secretType string) string {
		token := users.NewToken(name)
		g.Post("/api/v1/namespaces/kube-system/secrets", fmt.Sprintf("{metadata: {name: %s}, type: %s, stringData: {sha256: %q}}", users.ObjectName(name), secretType, users.Digest(token))).Want(201)
		return token
	}
	alice := add("alice.b", users.SecretType)
	other.WithToken(alice).Post(selfReviews, "{}").Want(201, `"username":"alice.b"`, `"groups":["system:authenticated"]`)
	for _, token := range []string{users.NewToken("alice.b"), users.NewToken("a/b"), add("bob", "Opaque"), add("admin", users.SecretType)} {
		g.WithToken(token).Post(selfReviews, "{}").Want(401)
	}
	g.Do("DELETE", "/api/v1/namespaces/kube-system/secrets/"+users.ObjectName("alice.b"), "").Want(200)
	g.WithToken(alice).Post(selfReviews, "{}").Want(401, "has been removed")
}

func TestAnAccountsSecretGetsATokenThatOthersCanCheck(t *testing.T) {
	g, _ := start(t)
	g.Post(accounts, "metadata: {name: app}").Want(201)
	g.Post(secretsPath, "{metadata: {name: key, annotations: {kubernetes.io/service-account.name: app}}, type: kubernetes.io/service-account-token}").Want(201)
	secret := firstSeen(t, g, secretsPath, func(_ string, s corev1.Secret) bool { return len(s.Data) > 0 })
	if string(secret.Data["ca.crt"]) != string(g.Config.CAData) || string(secret.Data["namespace"]) != "default" {
		t.Errorf("the Secret has the namespace %q and the authority %q", secret.Data["namespace"], secret.Data["ca.crt"])
	}
	app := g.WithToken(string(secret.Data["token"]))
	app.Post(selfReviews, "{}").Want(201, `"username":"system:serviceaccount:default:app"`)

	issuer := testbed.Decode[auth.Configuration](app.Get(auth.ConfigurationPath).Want(200))
	published := testbed.Decode[auth.KeySet](app.Get(auth.KeysPath).Want(200)).Keys[0]
	_, err := jwt.Parse(tokenOf(g, "app", ""), func(token *jwt.Token) (any, error) {
		x, _ := base64.RawURLEncoding.DecodeString(published.X)
		y, _ := base64.RawURLEncoding.DecodeString(published.Y)
		if token.Header["kid"] != published.ID || published.Curve != "P-256" {
			return nil, fmt.Errorf("the token names the key %v, and %+v is published", token.Header["kid"], published)
		}
		return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{4}, x, y))
	}, jwt.WithIssuer(issuer.Issuer), jwt.WithValidMethods(issuer.Algorithms))
	must(t, err)

	firstSeen(t, g, secretsPath, func(event string, _ corev1.Secret) bool {
		if event == "ADDED" {
			g.Do("DELETE", accounts+"/app", "").Want(200)
			app.Post(selfReviews, "{}").Want(401)
		}
		return event == "DELETED"
	})
}

func TestAnApprovedRequestGetsACertificateThatSignsIn(t *testing.T) {
	g, ctx := start(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "carol", Organization: []string{"shop"}}}, key)
	must(t, err)
	requests := g.Clients().CertificatesV1().CertificateSigningRequests()
	ask := func(name string, approve bool, signer string, usages ...certificatesv1.KeyUsage) {
		request, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}), SignerName: signer, Usages: usages, ExpirationSeconds: new(int32(3600)),
		}}, metav1.CreateOptions{})
		must(t, err)
		if approve {
			request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue}}
			_, err = requests.UpdateApproval(ctx, name, request, metav1.UpdateOptions{})
			must(t, err)
		}
	}
	const forClients = certificatesv1.KubeAPIServerClientSignerName
	ask("a-pending", false, forClients, "client auth")
	ask("b-foreign", true, "example.com/signer", "client auth")
	ask("c-serving", true, forClients, "client auth", "server auth")
	ask("d-no-node", true, certificatesv1.KubeAPIServerClientKubeletSignerName, "client auth")
	ask("e-good", true, forClients, "client auth")
	issued := firstSeen(t, g, signingRequests, func(_ string, r certificatesv1.CertificateSigningRequest) bool { return len(r.Status.Certificate) > 0 })
	if issued.Name != "e-good" {
		t.Fatalf("%s was signed", issued.Name)
	}
	g.Get(signingRequests+"/c-serving").Want(200, "SignerValidationFailure", "server auth")
	g.Get(signingRequests+"/d-no-node").Want(200, "SignerValidationFailure", "system:node:NAME")

	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	carol := g.WithToken("")
	carol.Config.CertData, carol.Config.KeyData = issued.Status.Certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	carol.Post(selfReviews, "{}").Want(201, `"username":"carol"`, `"groups":["shop","system:authenticated"]`)
	block, _ := pem.Decode(issued.Status.Certificate)
	if cert, err := x509.ParseCertificate(block.Bytes); err != nil || pki.LifetimeOf(cert) != time.Hour {
		t.Errorf("the certificate does not last the hour that was asked for (%v)", err)
	}
}

// awaitRenewal returns once the certificate in a folder is no longer one that ends by a time.
func awaitRenewal(ctx context.Context, t *testing.T, dir string, by time.Time) (renewed *x509.Certificate) {
	must(t, wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		own, err := pki.Load(dir)
		if err == nil {
			renewed = own.Certificate()
		}
		return err == nil && renewed.NotAfter.After(by), err
	}))
	return renewed
}

func TestCertificatesRenewThemselvesWithoutARestart(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cluster := testbed.NewCluster(t)
	cluster.Age(cluster.Credentials)
	g := cluster.StartGateway()
	scheduler := g.Issue(pki.Scheduler)
	cluster.Age(scheduler)
	connection := g.DialWith(scheduler)

	soon := time.Now().Add(pki.Lifetime / 2)
	served := awaitRenewal(ctx, t, g.Credentials, soon)
	if renewed := awaitRenewal(ctx, t, scheduler, soon); renewed.Subject.CommonName != pki.Scheduler.Name {
		t.Errorf("the renewed certificate is for %s", renewed.Subject)
	}
	// The new certificate opens a new connection, which is given the gateway's new one.
	response := g.As(scheduler).Open("POST", selfReviews, "{}")
	must(t, response.Body.Close())
	if response.StatusCode != http.StatusCreated || !response.TLS.PeerCertificates[0].Equal(served) {
		t.Errorf("got %s from a certificate that ends at %s", response.Status, response.TLS.PeerCertificates[0].NotAfter)
	}
	must(t, connection.Report(ctx, 1))
}
