package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	podresources "k8s.io/component-helpers/resource"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/internal/check"
)

const defaultedAnnotation = "kubernetes.io/limit-ranger"

// limits returns the items of the namespace's LimitRanges.
func (r request) limits() (items []corev1.LimitRangeItem, err error) {
	ranges, err := pipeline.All[*corev1.LimitRange](r.tx, kinds.LimitRange, r.Namespace)
	for _, limitRange := range ranges {
		items = append(items, limitRange.Spec.Limits...)
	}
	return items, err
}

// containersOf returns a pod's containers, and then its init containers.
func containersOf(pod *corev1.Pod) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func giveDefaultLimits(r request, pod *corev1.Pod) error {
	items, err := r.limits()
	var given []string
	for _, item := range items {
		if item.Type != corev1.LimitTypeContainer {
			continue
		}
		for i, container := range containersOf(pod) {
			whose := "container " + container.Name
			if i >= len(pod.Spec.Containers) {
				whose = "init " + whose
			}
			if names := fill(&container.Resources.Requests, item.DefaultRequest); names != "" {
				given = append(given, names+" request for "+whose)
			}
			if names := fill(&container.Resources.Limits, item.Default); names != "" {
				given = append(given, names+" limit for "+whose)
			}
		}
	}
	if len(given) > 0 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, defaultedAnnotation, "LimitRanger plugin set: "+strings.Join(given, "; "))
	}
	return err
}

// fill adds the defaults that amounts lacks, and names them.
func fill(amounts *corev1.ResourceList, defaults corev1.ResourceList) string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		if _, given := (*amounts)[name]; given {
			continue
		}
		if *amounts == nil {
			*amounts = corev1.ResourceList{}
		}
		(*amounts)[name], names = defaults[name].DeepCopy(), append(names, string(name))
	}
	return strings.Join(names, ", ")
}

// keepPodWithinLimits leaves a running pod alone when the limits change, unless it is resized.
func keepPodWithinLimits(r request) error {
	pod, isPod := r.Object.(*corev1.Pod)
	if !isPod || r.Old != nil && r.Subresource != "resize" {
		return nil
	}
	items, err := r.limits()
	var faults []error
	for _, item := range items {
		switch item.Type {
		case corev1.LimitTypeContainer:
			for _, container := range containersOf(pod) {
				faults = append(faults, outOfRange(item, container.Resources.Requests, container.Resources.Limits)...)
			}
		case corev1.LimitTypePod:
			options := podresources.PodResourcesOptions{ExcludeOverhead: true}
			faults = append(faults, outOfRange(item, podresources.PodRequests(pod, options), podresources.PodLimits(pod, options))...)
		default:
		}
	}
	if len(faults) > 0 {
		return r.Forbid(utilerrors.NewAggregate(faults))
	}
	return err
}

func keepClaimWithinLimits(r request, claim *corev1.PersistentVolumeClaim) error {
	// One that is out of range already must still be able to lose its finalizers.
	if old, _ := r.Old.(*corev1.PersistentVolumeClaim); old != nil && !check.Differ(old.Spec.Resources, claim.Spec.Resources) {
		return nil
	}
	items, err := r.limits()
	var faults []error
	for _, item := range items {
		if item.Type == corev1.LimitTypePersistentVolumeClaim {
			faults = append(faults, outOfRange(item, claim.Spec.Resources.Requests, nil)...)
		}
	}
	if len(faults) > 0 {
		return r.Forbid(utilerrors.NewAggregate(faults))
	}
	return err
}

// side is the requests or the limits of what an item judges.
type side struct {
	name    string
	amounts corev1.ResourceList
}

func outOfRange(item corev1.LimitRangeItem, requests, limits corev1.ResourceList) []error {
	request, limit := side{"request", requests}, side{"limit", limits}
	faults := beyond(item.Type, "minimum", item.Min, -1, request, limit)
	if item.Type == corev1.LimitTypePersistentVolumeClaim {
		return append(faults, beyond(item.Type, "maximum", item.Max, 1, request)...)
	}
	faults = append(faults, beyond(item.Type, "maximum", item.Max, 1, limit, request)...)
	for name, most := range check.Sorted(item.MaxLimitRequestRatio) {
		rule := fmt.Sprintf("%s max limit to request ratio per %s is %s", name, item.Type, &most)
		low, high := requests[name], limits[name]
		switch ratio := high.AsApproximateFloat64() / low.AsApproximateFloat64(); {
		case low.IsZero():
			faults = append(faults, fmt.Errorf("%s, but no request is specified or request is 0", rule))
		case high.IsZero():
			faults = append(faults, fmt.Errorf("%s, but no limit is specified or limit is 0", rule))
		case ratio > most.AsApproximateFloat64()+ratioSlack:
			faults = append(faults, fmt.Errorf("%s, but provided ratio is %f", rule, ratio))
		}
	}
	return faults
}

// ratioSlack covers the rounding of floating-point numbers, and is far below a quantity's precision.
const ratioSlack = 1e-9

// beyond returns a fault for each bound that an amount lies on the wrong side of. The first side must be given.
func beyond(per corev1.LimitType, extreme string, bounds corev1.ResourceList, wrong int, sides ...side) (faults []error) {
	for name, bound := range check.Sorted(bounds) {
		rule := fmt.Sprintf("%s %s usage per %s is %s", extreme, name, per, &bound)
		for i, s := range sides {
			amount, given := s.amounts[name]
			if !given && i == 0 {
				faults = append(faults, fmt.Errorf("%s.  No %s is specified", rule, s.name))
				break
			}
			if given && amount.Cmp(bound) == wrong {
				faults = append(faults, fmt.Errorf("%s, but %s is %s", rule, s.name, &amount))
				break
			}
		}
	}
	return faults
}
