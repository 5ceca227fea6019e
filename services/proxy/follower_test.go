package main

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
	"wherry.dev/wherry/services/proxy/rules"
)

// transcript notes what a follower does. Package kernel tests what a real kernel makes of it.
type transcript struct {
	lines   []string
	failure error
}

func (k *transcript) Check() error { return nil }

func (k *transcript) Apply(rules.Change) error {
	k.lines = append(k.lines, "apply")
	return k.failure
}

func TestARevisionIsReportedOnlyOnceItHasTakenEffect(t *testing.T) {
	k := &transcript{}
	f := newFollower(rules.Node{}, k, func(revision int64) { k.lines = append(k.lines, fmt.Sprint("report ", revision)) })
	expect := func(when string, want ...string) {
		t.Helper()
		k.lines = nil
		f.catchUp()
		plantest.Expect(t, when, k.lines, want...)
	}
	expect("before the first snapshot")

	k.failure = errors.New("no buffer space")
	if err := f.cache.Replace(&wherryv1.Subscription{Revision: 5}, nil); err != nil {
		t.Fatal(err)
	}
	expect("when the kernel refuses", "apply")
	k.failure = nil
	expect("at the next try", "apply", "report 5")

	headless, _ := (&corev1.Service{ObjectMeta: plantest.Meta("db")}).Marshal()
	if err := f.cache.Apply(6, []*wherryv1.Change{{Resource: "services", Namespace: "default", Name: "db", Object: headless}}); err != nil {
		t.Fatal(err)
	}
	expect("after a change that needs no rule", "report 6")
}
