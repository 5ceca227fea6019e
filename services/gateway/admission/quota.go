package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	podresources "k8s.io/component-helpers/resource"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/usage"
)

// Charge implements pipeline.Admission, for ResourceQuotas. A transaction that uses more of a quota
// counts what the namespace holds, and writes the sum to the quota's status. It is that write which
// makes the count exact: if another transaction was charged meanwhile, this one starts again.
func (Chain) Charge(tx *pipeline.Tx) error {
	growing := map[string][]pipeline.Change{}
	for _, change := range tx.Changes() {
		if mayGrow(change) {
			growing[change.Namespace] = append(growing[change.Namespace], change)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(growing)) {
		if err := chargeNamespace(tx, namespace, growing[namespace]); err != nil {
			return err
		}
	}
	return nil
}

func mayGrow(c pipeline.Change) bool {
	if !c.Kind.Namespaced || c.After == nil || !usage.Tracked(c.Kind.Resource()) {
		return false
	}
	return c.Before == nil || usage.Detailed(c.Kind.Resource()) && (c.Subresource == "" || c.Subresource == "resize")
}

func chargeNamespace(tx *pipeline.Tx, namespace string, changes []pipeline.Change) error {
	if known, err := tx.Objects(kinds.ResourceQuota, namespace); len(known) == 0 {
		tx.RelyOnNone(kinds.ResourceQuota, namespace)
		return err
	}
	if err := tx.CatchUp(); err != nil {
		return err
	}
	quotas, err := pipeline.All[*corev1.ResourceQuota](tx, kinds.ResourceQuota, namespace)
	if err != nil {
		return err
	}
	slices.SortFunc(quotas, func(a, b *corev1.ResourceQuota) int { return strings.Compare(a.Name, b.Name) })
	for _, quota := range quotas {
		if err := chargeQuota(tx, quota, changes); err != nil {
			return err
		}
	}
	return nil
}

// bill is how much more of a quota one change uses.
type bill struct {
	pipeline.Change
	more corev1.ResourceList
}

func chargeQuota(tx *pipeline.Tx, quota *corev1.ResourceQuota, changes []pipeline.Change) error {
	now := time.Now()
	bills, err := billsOf(quota, changes, now)
	if len(bills) == 0 {
		return err
	}
	target := pipeline.Target{Kind: kinds.ResourceQuota, Namespace: quota.Namespace, Name: quota.Name, Cause: bills[0].Cause, Origin: bills[0].Origin}
	if err := tx.TakeTurn(target); err != nil {
		return err
	}
	// The quota is read before what it counts, so that no charge can fall between the two unnoticed.
	if quota, err = pipeline.Find[*corev1.ResourceQuota](tx, target.Kind, target.Namespace, target.Name); quota == nil {
		return err
	}
	if bills, err = billsOf(quota, changes, now); len(bills) == 0 {
		return err
	}
	used, err := usedWithout(tx, quota, bills, now)
	if err != nil {
		return err
	}
	for _, b := range bills {
		if err := b.settle(quota, used); err != nil {
			return err
		}
	}
	if quota.Status.Used == nil {
		quota.Status.Used = corev1.ResourceList{}
	}
	maps.Copy(quota.Status.Used, used)
	return tx.Amend(target, quota)
}

func billsOf(quota *corev1.ResourceQuota, changes []pipeline.Change, now time.Time) (bills []bill, err error) {
	for _, change := range changes {
		if change.Kind == kinds.ResourceQuota && change.Name == quota.Name {
			continue
		}
		before, err := usageOf(change.Kind, change.Before)
		if err != nil {
			return nil, err
		}
		after, err := usageOf(change.Kind, change.After)
		if err != nil {
			return nil, err
		}
		if !after.Within(quota) {
			continue
		}
		if err := requireAmounts(quota, change); err != nil {
			return nil, err
		}
		b := bill{change, corev1.ResourceList{}}
		for name := range quota.Spec.Hard {
			more := after.Amount(name, now)
			if more.Sub(usage.Total(quota, name, []usage.Usage{before}, now)); more.Sign() > 0 && usage.ResourceBehind(name) == change.Kind.Resource() {
				b.more[name] = more
			}
		}
		if len(b.more) > 0 {
			bills = append(bills, b)
		}
	}
	return bills, nil
}

func usageOf(kind *kinds.Kind, stored *replica.Object) (usage.Usage, error) {
	resource := kind.Resource()
	switch {
	case stored == nil:
		return usage.Usage{}, nil
	case !usage.Detailed(resource):
		return usage.Of(resource, nil), nil
	}
	return replica.Derive(stored, func() (usage.Usage, error) {
		object, err := stored.Decode(kind)
		return usage.Of(resource, object), err
	})
}

// usedWithout returns what would be used of the billed amounts after the rest of the transaction.
func usedWithout(tx *pipeline.Tx, quota *corev1.ResourceQuota, bills []bill, now time.Time) (corev1.ResourceList, error) {
	used, counted := corev1.ResourceList{}, map[string][]usage.Usage{}
	for _, b := range bills {
		resource := b.Kind.Resource()
		if counted[resource] == nil {
			objects, err := tx.Objects(b.Kind, b.Namespace)
			if err != nil {
				return nil, err
			}
			all := make([]usage.Usage, len(objects))
			for i, object := range objects {
				if all[i], err = usageOf(b.Kind, object); err != nil {
					return nil, err
				}
			}
			counted[resource] = all
		}
		for name, more := range b.more {
			total, known := used[name]
			if !known {
				total = usage.Total(quota, name, counted[resource], now)
			}
			total.Sub(more)
			used[name] = total
		}
	}
	return used, nil
}

// settle adds the bill to what is used, or refuses it.
func (b bill) settle(quota *corev1.ResourceQuota, used corev1.ResourceList) error {
	var requested, taken, limited []string
	for _, name := range slices.Sorted(maps.Keys(b.more)) {
		more, before, hard := b.more[name], used[name], quota.Spec.Hard[name]
		after := before.DeepCopy()
		if after.Add(more); after.Cmp(hard) > 0 {
			requested = append(requested, fmt.Sprintf("%s=%s", name, &more))
			taken = append(taken, fmt.Sprintf("%s=%s", name, &before))
			limited = append(limited, fmt.Sprintf("%s=%s", name, &hard))
		}
		used[name] = after
	}
	if len(requested) == 0 {
		return nil
	}
	return apierrors.NewForbidden(b.Kind.GroupResource(), b.Name, fmt.Errorf("exceeded quota: %s, requested: %s, used: %s, limited: %s",
		quota.Name, strings.Join(requested, ","), strings.Join(taken, ","), strings.Join(limited, ",")))
}

// requireAmounts refuses a new pod that would escape a quota on CPU or memory by not saying what it takes.
func requireAmounts(quota *corev1.ResourceQuota, change pipeline.Change) error {
	if change.Kind != kinds.Pod || change.Before != nil {
		return nil
	}
	object, err := change.After.Decode(kinds.Pod)
	pod, _ := object.(*corev1.Pod)
	if err != nil || podresources.IsPodLevelResourcesSet(pod) {
		return err
	}
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		bare, isLimit := strings.CutPrefix(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix), "limits.")
		if bare != "cpu" && bare != "memory" {
			continue
		}
		var silent []string
		for _, container := range containersOf(pod) {
			amounts := container.Resources.Requests
			if isLimit {
				amounts = container.Resources.Limits
			}
			if _, given := amounts[corev1.ResourceName(bare)]; !given {
				silent = append(silent, container.Name)
			}
		}
		if slices.Sort(silent); len(silent) > 0 {
			missing = append(missing, fmt.Sprintf("%s for: %s", name, strings.Join(silent, ",")))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return apierrors.NewForbidden(kinds.Pod.GroupResource(), pod.Name, fmt.Errorf("failed quota: %s: must specify %s", quota.Name, strings.Join(missing, "; ")))
}
