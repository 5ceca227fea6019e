package client

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/cache"
)

func TestLargeBatchesAreDividedBetweenTransactions(t *testing.T) {
	var transactions [][]Write
	for i, size := range []int{1, callBytes / 2, 1, callBytes / 2, 2 * callBytes, 1, 1} {
		transactions = append(transactions, []Write{Patch(cache.Pods.Ref("default", fmt.Sprint(i)), make([]byte, size))})
	}
	calls, err := pack(transactions)
	got := make([]string, len(calls))
	for i, call := range calls {
		for _, transaction := range call {
			got[i] += transaction.GetWrites()[0].GetName()
		}
	}
	if want := []string{"012", "3", "4", "56"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("the calls hold %v (%v), want %v", got, err, want)
	}
}

func TestARepeatedEventHasTheSameValidName(t *testing.T) {
	for _, name := range []string{"web", strings.Repeat("a", 253), strings.Repeat("a.", 126) + "a", strings.Repeat("aa-", 84) + "a"} {
		about := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "1"}}
		first, other := Record(Event{About: about, Message: "one"}), Record(Event{About: about, Message: "two"})
		about.ResourceVersion = "2"
		repeat := Record(Event{About: about, Message: "one"})
		if first.Ref != repeat.Ref || first.Ref == other.Ref || first.Namespace != "default" || validation.IsDNS1123Subdomain(first.Name) != nil {
			t.Errorf("an Event is %s, its repeat %s, and another %s", first.Ref, repeat.Ref, other.Ref)
		}
	}
}
