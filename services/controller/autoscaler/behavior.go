package autoscaler

import (
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"
)

const (
	defaultDownWindow = 300
	// longestMemory is the longest window or period that the API accepts.
	longestMemory = time.Hour
)

// history is what was recommended and done lately, oldest first. Its methods leave it as it is.
type history struct {
	recommendations []recommendation
	rescales        []rescale
}

type recommendation struct {
	at       time.Time
	replicas int32
}

type rescale struct {
	at       time.Time
	from, to int32
}

func (h history) withRecommendation(r recommendation) history {
	h.recommendations = append(slices.DeleteFunc(slices.Clone(h.recommendations), func(old recommendation) bool { return r.at.Sub(old.at) > longestMemory }), r)
	return h
}

func (h history) withRescale(r rescale) history {
	h.rescales = append(slices.DeleteFunc(slices.Clone(h.rescales), func(old rescale) bool { return r.at.Sub(old.at) > longestMemory }), r)
	return h
}

func (f facts) within(then time.Time, seconds int32) bool {
	return f.now.Sub(then) < time.Duration(seconds)*time.Second
}

// rules returns those for growing and for shrinking. They are empty if the spec has no behavior, and
// otherwise the gateway has completed them.
func (f facts) rules() (up, down autoscalingv2.HPAScalingRules) {
	behavior := ptr.Deref(f.autoscaler.Spec.Behavior, autoscalingv2.HorizontalPodAutoscalerBehavior{})
	return ptr.Deref(behavior.ScaleUp, up), ptr.Deref(behavior.ScaleDown, down)
}

// stabilize moves only as far as every recommendation within the window of that direction agrees.
func (d *decision) stabilize(current, wanted int32) int32 {
	up, down := d.rules()
	least, most := wanted, wanted
	for _, r := range d.history.recommendations {
		if d.within(r.at, ptr.Deref(up.StabilizationWindowSeconds, 0)) {
			least = min(least, r.replicas)
		}
		if d.within(r.at, ptr.Deref(down.StabilizationWindowSeconds, defaultDownWindow)) {
			most = max(most, r.replicas)
		}
	}
	d.history = d.history.withRecommendation(recommendation{d.now, wanted})
	stable := min(max(current, least), most)
	switch {
	case stable > wanted:
		d.set(autoscalingv2.AbleToScale, true, "ScaleDownStabilized", "recent recommendations were higher than current one, applying the highest recent recommendation")
	case stable < wanted:
		d.set(autoscalingv2.AbleToScale, true, "ScaleUpStabilized", "recent recommendations were lower than current one, applying the lowest recent recommendation")
	default:
		d.set(autoscalingv2.AbleToScale, true, "ReadyForNewScale", "recommended size matches current size")
	}
	return stable
}

// limit keeps to the policies, and to the spec's range.
func (d *decision) limit(current, wanted int32) int32 {
	spec := d.autoscaler.Spec
	up, down := d.rules()
	ceiling, floor := max(current, d.reach(current, up, 1)), min(current, d.reach(current, down, -1))
	if spec.Behavior == nil {
		ceiling, floor = max(current, whole(2*float64(d.sizeBefore(current, int32(period/time.Second)))), 4), 0
	}
	bound, reason, message := wanted, "DesiredWithinRange", "the desired count is within the acceptable range"
	switch {
	case wanted > ceiling && ceiling < spec.MaxReplicas:
		bound, reason, message = ceiling, "ScaleUpLimit", "the desired replica count is increasing faster than the maximum scale rate"
	case wanted > spec.MaxReplicas:
		bound, reason, message = spec.MaxReplicas, "TooManyReplicas", "the desired replica count is more than the maximum replica count"
	case wanted < floor && floor > *spec.MinReplicas:
		bound, reason, message = floor, "ScaleDownLimit", "the desired replica count is decreasing faster than the maximum scale rate"
	case wanted < *spec.MinReplicas:
		bound, reason, message = *spec.MinReplicas, "TooFewReplicas", "the desired replica count is less than the minimum replica count"
	}
	d.set(autoscalingv2.ScalingLimited, bound != wanted, reason, message)
	return bound
}

// reach returns the size that the policies of one direction, 1 or -1, allow now.
func (f facts) reach(current int32, rules autoscalingv2.HPAScalingRules, direction float64) int32 {
	choice := ptr.Deref(rules.SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if choice == autoscalingv2.DisabledPolicySelect || len(rules.Policies) == 0 {
		return current
	}
	var allowed []int32
	for _, policy := range rules.Policies {
		before, step := float64(f.sizeBefore(current, policy.PeriodSeconds)), float64(policy.Value)
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			step = math.Ceil(before * step / 100)
		}
		allowed = append(allowed, whole(before+direction*step))
	}
	if (choice == autoscalingv2.MaxChangePolicySelect) == (direction > 0) {
		return slices.Max(allowed)
	}
	return slices.Min(allowed)
}

// sizeBefore undoes the autoscaler's own rescales of the last so many seconds.
func (f facts) sizeBefore(current, seconds int32) int32 {
	size := float64(current)
	for _, r := range f.history.rescales {
		if f.within(r.at, seconds) {
			size -= float64(r.to) - float64(r.from)
		}
	}
	return whole(size)
}

// whole rounds up to a number of replicas. A metric can have any value, so it cannot overflow.
func whole(x float64) int32 {
	if math.IsNaN(x) {
		return 0
	}
	return int32(max(0, min(math.Ceil(x), math.MaxInt32)))
}
