// Package readings gets what an autoscaler needs and the feed does not carry: its target's scale and
// the values of its metrics. It asks the HTTPS API, where any APIService may be the one that answers.
package readings

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/internal/cache"
)

// metricsAtOnce keeps an autoscaler with very many metrics from using up the controller's share of the API.
const metricsAtOnce = 4

// Reading is what was found out for one autoscaler.
type Reading struct {
	// Target is the object that Scale belongs to. Err says why there is no Scale.
	Target cache.Ref
	Scale  *autoscalingv1.Scale
	Err    error
	// Metrics has one entry for each of the spec's, if Scale has a selector.
	Metrics []Metric
}

// Metric has Pods for a metric that each pod has, and otherwise Total, unless it has Err.
type Metric struct {
	Pods  map[string]Sample
	Total resource.Quantity
	Err   error
}

// Sample is one pod's value. Since is when the span that it covers began, and is known for resources only.
type Sample struct {
	Value resource.Quantity
	Since time.Time
}

// Selector returns what picks the target's pods.
func (r Reading) Selector() (labels.Selector, error) {
	if r.Scale == nil || r.Scale.Status.Selector == "" {
		return labels.Nothing(), errors.New("the HPA target's scale is missing a selector")
	}
	selector, err := labels.Parse(r.Scale.Status.Selector)
	if err != nil {
		return labels.Nothing(), fmt.Errorf("the selector of the HPA target's scale cannot be read: %w", err)
	}
	return selector, nil
}

// Read takes a reading. served are the resources that the gateway stores.
func (c *Client) Read(ctx context.Context, a *autoscalingv2.HorizontalPodAutoscaler, served []cache.Resource) Reading {
	ctx, cancel := context.WithTimeout(ctx, readingTimeout)
	defer cancel()
	target, err := resolve(served, a.Spec.ScaleTargetRef)
	if err != nil {
		return Reading{Err: err}
	}
	before := c.readScale(ctx, target, a)
	selector, err := before.Selector()
	if err != nil {
		return before
	}
	q := question{c, a.Namespace, selector, served}
	metrics, turns := make([]Metric, len(a.Spec.Metrics)), make(chan struct{}, metricsAtOnce)
	measuring, stop := context.WithTimeout(ctx, metricsTimeout)
	defer stop()
	var asking sync.WaitGroup
	for i, spec := range a.Spec.Metrics {
		turns <- struct{}{}
		asking.Go(func() {
			metrics[i] = q.ask(measuring, spec)
			<-turns
		})
	}
	asking.Wait()
	// The scale is written with its version as a guard, and metrics can take seconds.
	after := c.readScale(ctx, target, a)
	after.Metrics = metrics
	return after
}

func (c *Client) readScale(ctx context.Context, target cache.Resource, a *autoscalingv2.HorizontalPodAutoscaler) Reading {
	ref := cache.Ref{Resource: target.Name, Namespace: a.Namespace, Name: a.Spec.ScaleTargetRef.Name}
	name := schema.ParseGroupResource(target.Name)
	root := "/apis/"
	if name.Group == "" {
		root = "/api/"
	}
	scale := &autoscalingv1.Scale{}
	if err := c.get(ctx, root+target.APIVersion+steps("namespaces", ref.Namespace, name.Resource, ref.Name, "scale"), nil, scale); err != nil {
		return Reading{Err: err}
	}
	return Reading{Target: ref, Scale: scale}
}

// resolve finds a kind by its group and name. As in Kubernetes, the version does not matter.
func resolve(served []cache.Resource, ref autoscalingv2.CrossVersionObjectReference) (cache.Resource, error) {
	wanted := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	for _, r := range served {
		if schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind() == wanted {
			return r, nil
		}
	}
	return cache.Resource{}, fmt.Errorf("no matches for kind %q in group %q", wanted.Kind, wanted.Group)
}
