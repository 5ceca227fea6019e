package views

import (
	"log/slog"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/ingresses"
)

// certificateLens adds, to a lens that has Ingresses and their classes, the certificate and key of
// each Secret that a served Ingress names, for as long as one does.
type certificateLens struct {
	lens
	// named has the keys of the Secrets that each served Ingress names, and users counts those.
	named map[string][]string
	users map[string]int
}

var certificates = excerpt{kinds.Secret, func(object kinds.Object) kinds.Object {
	data := object.(*corev1.Secret).Data
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()},
		Data:       map[string][]byte{corev1.TLSCertKey: data[corev1.TLSCertKey], corev1.TLSPrivateKeyKey: data[corev1.TLSPrivateKeyKey]},
	}
}}

func newCertificateLens(inner lens) *certificateLens {
	return &certificateLens{inner, map[string][]string{}, map[string]int{}}
}

func (l *certificateLens) resources() []*wherryv1.Resource {
	return append(l.lens.resources(), describe(kinds.Secret, whole))
}

func (l *certificateLens) snapshot(now replica.Tables) []sighting {
	wasUsed := map[string]bool{}
	l.trackAll(now, wasUsed)
	return append(l.lens.snapshot(now), l.moved(now, wasUsed)...)
}

func (l *certificateLens) observe(transaction []*replica.Event, now replica.Tables) []sighting {
	shown := l.lens.observe(transaction, now)
	// wasUsed has the keys whose count the transaction has moved.
	wasUsed := map[string]bool{}
	for _, event := range transaction {
		switch event.Resource {
		case kinds.Ingress.Resource():
			l.track(event.Key, classesIn(now), now, wasUsed)
		case kinds.IngressClass.Resource():
			l.trackAll(now, wasUsed)
		}
	}
	for _, event := range transaction {
		if l.users[event.Key] > 0 {
			shown = append(shown, withBody(event.Record, certificates.of(event.After)))
			delete(wasUsed, event.Key)
		}
	}
	return append(shown, l.moved(now, wasUsed)...)
}

// moved returns the Secrets that have entered the view or left it.
func (l *certificateLens) moved(now replica.Tables, wasUsed map[string]bool) (shown []sighting) {
	for _, key := range slices.Sorted(maps.Keys(wasUsed)) {
		switch secret, used := now.Get(key), l.users[key] > 0; {
		case used && !wasUsed[key] && secret != nil:
			shown = append(shown, withBody(secret.Record, certificates.of(secret)))
		case !used && wasUsed[key]:
			shown = append(shown, sighting{store.Record{Key: key, Revision: now.Revision()}, gone})
		}
	}
	return shown
}

func (l *certificateLens) trackAll(now replica.Tables, wasUsed map[string]bool) {
	classes := classesIn(now)
	for ingress := range now.Objects(kinds.Ingress.Resource(), "") {
		l.track(ingress.Key, classes, now, wasUsed)
	}
}

// track counts what an Ingress names now in place of what it named before.
func (l *certificateLens) track(key string, classes []*networkingv1.IngressClass, now replica.Tables, wasUsed map[string]bool) {
	count := func(by int) {
		for _, secret := range l.named[key] {
			if _, noted := wasUsed[secret]; !noted {
				wasUsed[secret] = l.users[secret] > 0
			}
			if l.users[secret] += by; l.users[secret] == 0 {
				delete(l.users, secret)
			}
		}
	}
	count(-1)
	delete(l.named, key)
	if ingress, ok := decoded[*networkingv1.Ingress](kinds.Ingress, now.Get(key)); ok && ingresses.Served(ingress, classes) {
		for _, name := range ingresses.Secrets(ingress) {
			l.named[key] = append(l.named[key], replica.Key(kinds.Secret.Resource(), ingress.Namespace, name))
		}
	}
	count(1)
}

func classesIn(now replica.Tables) (classes []*networkingv1.IngressClass) {
	for stored := range now.Objects(kinds.IngressClass.Resource(), "") {
		if class, ok := decoded[*networkingv1.IngressClass](kinds.IngressClass, stored); ok {
			classes = append(classes, class)
		}
	}
	return classes
}

func decoded[T kinds.Object](kind *kinds.Kind, stored *replica.Object) (typed T, ok bool) {
	if stored == nil {
		return typed, false
	}
	object, err := stored.Decode(kind)
	if err != nil {
		slog.Error("an object is left out of a view", "key", stored.Key, "error", err)
	}
	typed, ok = object.(T)
	return typed, ok
}
