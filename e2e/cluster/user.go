// Package cluster lets a test use a running cluster as a person does: with HTTP, kubectl and client-go.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Patience is how long anything may take. It only ends tests that would hang, and measures nothing.
const Patience = 3 * time.Minute

// Cluster is where to find one cluster.
type Cluster struct {
	// Dir holds the administrator's credentials.
	Dir string
	// HostAddress is where its LoadBalancer ports appear.
	HostAddress string
}

// Image holds the specimen.
var Image = "wherry-e2e:" + cmp.Or(os.Getenv("WHERRY_IMAGE_TAG"), "latest")

// User is one test's use of a cluster, in a namespace that is removed when the test ends.
type User struct {
	Cluster
	kubernetes.Interface
	Namespace string
	Config    *rest.Config
	// Env has further variables for kubectl, as NAME=VALUE.
	Env []string
	t   *testing.T
	// cache keeps what kubectl remembers out of the home folder.
	cache string
}

// NewUser connects to the cluster that the environment names.
func NewUser(t *testing.T) *User {
	t.Helper()
	dir := os.Getenv("WHERRY_DIR")
	if dir == "" {
		t.Skip("this test needs a cluster: run `docker compose run --rm e2e` or `make test`")
	}
	return Cluster{Dir: dir, HostAddress: cmp.Or(os.Getenv("WHERRY_HOST_ADDRESS"), "127.0.0.1")}.NewUser(t)
}

// NewUser connects to this cluster.
func (c Cluster) NewUser(t *testing.T) *User {
	t.Helper()
	u := &User{Cluster: c, t: t, cache: t.TempDir()}
	u.Reconnect()
	u.Namespace = u.ReserveNamespace()
	_, err := u.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: u.Namespace}}, metav1.CreateOptions{})
	u.Check(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(u.Try("get", "pods,services,events", "-o", "wide").Output())
		}
	})
	return u
}

// Reconnect makes the user's clients from the kubeconfig as it is now.
func (u *User) Reconnect() {
	u.t.Helper()
	var err error
	u.Config, err = clientcmd.BuildConfigFromFlags("", u.Kubeconfig())
	u.Check(err)
	u.Config.QPS = -1
	u.Config.WarningHandler = rest.NoWarnings{}
	u.Interface, err = kubernetes.NewForConfig(u.Config)
	u.Check(err)
}

// Kubeconfig returns the path of the administrator's kubeconfig.
func (c Cluster) Kubeconfig() string { return filepath.Join(c.Dir, "kubeconfig") }

// ReserveNamespace returns a name that is free. If the test creates it, it is removed at the end.
func (u *User) ReserveNamespace() string {
	name := "e2e-" + rand.String(8)
	u.t.Cleanup(func() {
		ctx, namespaces := context.Background(), u.CoreV1().Namespaces()
		if err := namespaces.Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			u.Check(err)
		}
		u.Until("namespace "+name+" is gone", func() error {
			namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				return nil
			}
			return cmp.Or(err, fmt.Errorf("its status is %+v", namespace.Status))
		})
	})
	return name
}

// Check ends the test on an error.
func (u *User) Check(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

// Until waits for a condition, which says with an error why it does not hold yet.
func (u *User) Until(what string, condition func() error) {
	u.t.Helper()
	var last error
	if wait.PollUntilContextTimeout(context.Background(), 200*time.Millisecond, Patience, true, func(context.Context) (bool, error) {
		last = condition()
		return last == nil, nil
	}) != nil {
		u.t.Fatalf("gave up waiting until %s: %v", what, last)
	}
}

// Expect fails the test unless text has all the phrases.
func (u *User) Expect(text string, phrases ...string) {
	u.t.Helper()
	if err := Has(text, phrases...); err != nil {
		u.t.Error(err)
	}
}

// Has returns an error unless text has all the phrases. It counts any run of white space as one space.
func Has(text string, phrases ...string) error {
	squeezed := strings.Join(strings.Fields(text), " ")
	for _, phrase := range phrases {
		if !strings.Contains(squeezed, phrase) {
			return fmt.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
	return nil
}

// Unless returns an error unless ok, for the conditions of Until.
func Unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// In returns the same user for a subtest.
func (u *User) In(t *testing.T) *User {
	inner := *u
	inner.t = t
	return &inner
}
