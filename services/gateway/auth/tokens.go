package auth

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

const (
	// Issuer is also the audience of a token that is meant for the API.
	Issuer         = "https://kubernetes.default.svc"
	accountPrefix  = "system:serviceaccount:"
	defaultSeconds = 3600
)

// ErrBadToken is why a token is refused.
var ErrBadToken = errors.New("the bearer token is not valid in this cluster")

// Tokens issues ServiceAccount tokens, and checks them.
type Tokens struct {
	replica *replica.Replica
	key     *ecdsa.PrivateKey
	public  PublicKey
	signed  *lru.Cache

	inherited atomic.Pointer[[]inheritedKey]
}

// NewTokens derives its signing key from a secret that all the gateways of a cluster share.
func NewTokens(source *replica.Replica, secret []byte) (*Tokens, error) {
	scalar, err := hkdf.Key(sha256.New, secret, nil, "wherry service account tokens", 32)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar)
	if err != nil {
		return nil, err
	}
	public, err := publicKeyOf(key)
	return &Tokens{replica: source, key: key, public: public, signed: lru.New(signedKept)}, err
}

type claims struct {
	jwt.RegisteredClaims
	Kubernetes struct {
		Namespace string `json:"namespace"`
		// A token dies with any object that it names, except for the node of its pod.
		ServiceAccount *holder `json:"serviceaccount"`
		Pod            *holder `json:"pod,omitempty"`
		Secret         *holder `json:"secret,omitempty"`
		Node           *holder `json:"node,omitempty"`
	} `json:"kubernetes.io"`
}

type holder struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

func (c *claims) holders() map[*kinds.Kind]**holder {
	k := &c.Kubernetes
	return map[*kinds.Kind]**holder{kinds.ServiceAccount: &k.ServiceAccount, kinds.Pod: &k.Pod, kinds.Secret: &k.Secret, kinds.Node: &k.Node}
}

func (c *claims) namespaceOf(kind *kinds.Kind) string {
	if kind.Namespaced {
		return c.Kubernetes.Namespace
	}
	return ""
}

// Issue completes a valid request for a token of the ServiceAccount that its metadata names.
// It authorizes nothing.
func (t *Tokens) Issue(ctx context.Context, request *authenticationv1.TokenRequest) error {
	if err := t.replica.Sync(ctx); err != nil {
		return err
	}
	spec, now := &request.Spec, time.Now().Truncate(time.Second)
	if spec.ExpirationSeconds = new(ptr.Deref(spec.ExpirationSeconds, defaultSeconds)); len(spec.Audiences) == 0 {
		spec.Audiences = []string{Issuer}
	}
	expiry := now.Add(time.Duration(*spec.ExpirationSeconds) * time.Second)
	c := &claims{RegisteredClaims: jwt.RegisteredClaims{
		Issuer: Issuer, Subject: AccountName(request.Namespace, request.Name), Audience: spec.Audiences, ID: string(uuid.NewUUID()),
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(expiry),
	}}
	c.Kubernetes.Namespace = request.Namespace
	if err := t.bind(ctx, c, kinds.ServiceAccount, holder{request.Name, request.UID}); err != nil {
		return err
	}
	if ref := spec.BoundObjectRef; ref != nil {
		kind := map[string]*kinds.Kind{"Pod": kinds.Pod, "Secret": kinds.Secret, "Node": kinds.Node}[ref.Kind]
		if kind == nil || strings.Contains(ref.APIVersion, "/") || ref.Name == "" || len(content.IsPathSegmentName(ref.Name)) > 0 {
			return apierrors.NewBadRequest(fmt.Sprintf("a token can be bound to a named Pod, Secret or Node of v1, and not to the %s %q of %s", ref.Kind, ref.Name, ref.APIVersion))
		}
		if err := t.bind(ctx, c, kind, holder{ref.Name, ref.UID}); err != nil {
			return err
		}
	}
	token, err := t.sign(c)
	request.UID, request.CreationTimestamp = c.Kubernetes.ServiceAccount.UID, metav1.NewTime(now)
	request.Status = authenticationv1.TokenRequestStatus{Token: token, ExpirationTimestamp: metav1.NewTime(expiry)}
	return err
}

// IssueForSecret returns the token of a ServiceAccount's Secret. It lasts as long as they both do.
func (t *Tokens) IssueForSecret(account *corev1.ServiceAccount, secret *corev1.Secret) (string, error) {
	c := &claims{RegisteredClaims: jwt.RegisteredClaims{
		Issuer: Issuer, Subject: AccountName(account.Namespace, account.Name), Audience: []string{Issuer}, ID: string(secret.UID),
	}}
	c.Kubernetes.Namespace = account.Namespace
	c.Kubernetes.ServiceAccount, c.Kubernetes.Secret = &holder{account.Name, account.UID}, &holder{secret.Name, secret.UID}
	return t.sign(c)
}

func (t *Tokens) sign(c *claims) (string, error) {
	token := jwt.NewWithClaims(jwt.SigningMethodES256, c)
	token.Header["kid"] = t.public.ID
	return token.SignedString(t.key)
}

func (t *Tokens) bind(ctx context.Context, c *claims, kind *kinds.Kind, asked holder) error {
	object, err := replica.Find[kinds.Object](ctx, t.replica, kind, c.namespaceOf(kind), asked.Name)
	switch pod, isPod := object.(*corev1.Pod); {
	case err != nil:
		return err
	case object == nil:
		return apierrors.NewNotFound(kind.GroupResource(), asked.Name)
	case asked.UID != "" && asked.UID != object.GetUID():
		return apierrors.NewConflict(kind.GroupResource(), asked.Name, fmt.Errorf("its uid is %s, and not %s", object.GetUID(), asked.UID))
	case isPod && pod.Spec.ServiceAccountName != c.Kubernetes.ServiceAccount.Name:
		return apierrors.NewBadRequest(fmt.Sprintf("pod %q runs as the ServiceAccount %q, so no other's token can be bound to it", pod.Name, pod.Spec.ServiceAccountName))
	case isPod && pod.Spec.NodeName != "":
		c.Kubernetes.Node = &holder{Name: pod.Spec.NodeName}
		if err := t.bind(ctx, c, kinds.Node, *c.Kubernetes.Node); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	*c.holders()[kind] = &holder{asked.Name, object.GetUID()}
	return nil
}

func (t *Tokens) verify(ctx context.Context, token string, audiences []string) (User, []string, error) {
	c, err := t.claimsOf(token)
	if errors.Is(err, jwt.ErrTokenExpired) {
		return User{}, nil, fmt.Errorf("%w: it has expired", ErrBadToken)
	}
	if err != nil || c.Kubernetes.ServiceAccount == nil {
		return User{}, nil, ErrBadToken
	}
	if audiences, err = sharedAudiences(c.Audience, audiences); err != nil {
		return User{}, nil, err
	}
	if err = t.alive(ctx, c); errors.Is(err, ErrBadToken) {
		// Its objects may have been made through another gateway a moment ago.
		if err = t.replica.Sync(ctx); err == nil {
			err = t.alive(ctx, c)
		}
	}
	return c.user(), audiences, err
}

func (t *Tokens) alive(ctx context.Context, c *claims) error {
	for kind, held := range c.holders() {
		if *held == nil || kind == kinds.Node && c.Kubernetes.Pod != nil {
			continue
		}
		stored, err := t.replica.Get(ctx, replica.Key(kind.Resource(), c.namespaceOf(kind), (*held).Name))
		metadata := &metav1.ObjectMeta{}
		if stored != nil {
			metadata, err = stored.Metadata()
		}
		if err != nil {
			return err
		}
		// A finalizer must not keep a token alive.
		overdue := metadata.DeletionTimestamp != nil && time.Since(metadata.DeletionTimestamp.Time) > time.Minute
		if metadata.UID != (*held).UID || overdue {
			return fmt.Errorf("%w: %s has been deleted", ErrBadToken, kind.Ref((*held).Name))
		}
	}
	return nil
}

func (c *claims) user() User {
	const extra = "authentication.kubernetes.io/"
	user := User{UID: string(c.Kubernetes.ServiceAccount.UID), Extra: map[string]authenticationv1.ExtraValue{credentialID: {"JTI=" + c.ID}}}
	user.Name, user.Groups = c.Subject, append(accountGroups(c.Kubernetes.Namespace), Authenticated)
	for name, held := range map[string]*holder{"pod": c.Kubernetes.Pod, "node": c.Kubernetes.Node} {
		if held != nil {
			user.Extra[extra+name+"-name"] = []string{held.Name}
		}
		if held != nil && held.UID != "" {
			user.Extra[extra+name+"-uid"] = []string{string(held.UID)}
		}
	}
	return user
}

func sharedAudiences(offered, wanted []string) ([]string, error) {
	shared := slices.DeleteFunc(slices.Clone(wanted), func(audience string) bool { return !slices.Contains(offered, audience) })
	if len(shared) == 0 {
		return nil, fmt.Errorf("%w: it is for the audiences %q", ErrBadToken, offered)
	}
	return shared, nil
}

// AccountName returns the user name of a ServiceAccount.
func AccountName(namespace, name string) string { return accountPrefix + namespace + ":" + name }

func splitAccount(user string) (namespace, name string, ok bool) {
	if rest, isAccount := strings.CutPrefix(user, accountPrefix); isAccount {
		return strings.Cut(rest, ":")
	}
	return "", "", false
}

func accountGroups(namespace string) []string {
	return []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace}
}
