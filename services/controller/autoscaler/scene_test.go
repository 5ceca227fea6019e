package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/controller/readings"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

const (
	halfCPU = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}"
	// queue asks for one replica for each job.
	queue = "{type: External, external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: 1}}}"
	// atOnce is the rules of a direction that hold nothing back.
	atOnce = "{stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 1000, periodSeconds: 1}]}"
	freely = "behavior: {scaleUp: " + atOnce + ", scaleDown: " + atOnce + "}"
)

// scene is the Deployment "web", its autoscaler, and the figures that the API would give.
type scene struct {
	*plantest.World
	t      *testing.T
	target *appsv1.Deployment
	scaler *autoscaler
	// usage has each pod's value of any metric, and total is the value of any other. "" is an error.
	usage    map[string]string
	total    string
	selector string
	readings int
}

func newScene(t *testing.T, replicas int32) *scene {
	s := &scene{t: t, usage: map[string]string{}, selector: "app=web"}
	s.World = plantest.New(t, Controller(s.read))
	s.target = plantest.Put(s.World, &appsv1.Deployment{ObjectMeta: plantest.Meta("web"), Spec: appsv1.DeploymentSpec{Replicas: &replicas}})
	return s
}

// autoscale adds an autoscaler of 1 to 100 replicas, unless the further fields of its spec differ.
func (s *scene) autoscale(name, metrics, fields string) *scene {
	spec := autoscalingv2.HorizontalPodAutoscalerSpec{MinReplicas: new(int32(1)), MaxReplicas: 100}
	if err := yaml.UnmarshalStrict([]byte("{metrics: ["+metrics+"], "+fields+"}"), &spec); err != nil {
		s.t.Fatal(err)
	}
	s.scaler = plantest.Put(s.World, &autoscaler{ObjectMeta: plantest.Meta(name), Spec: spec})
	s.Settle()
	return s
}

func (s *scene) read(_ context.Context, a *autoscaler, _ []cache.Resource) readings.Reading {
	s.readings++
	target := plantest.Current(s.World, s.target)
	if target == nil {
		return readings.Reading{Err: errors.New(`deployments.apps "web" not found`)}
	}
	r := readings.Reading{Target: cache.RefOf(target), Scale: &autoscalingv1.Scale{
		ObjectMeta: target.ObjectMeta, Spec: autoscalingv1.ScaleSpec{Replicas: *target.Spec.Replicas},
		Status: autoscalingv1.ScaleStatus{Replicas: *target.Spec.Replicas, Selector: s.selector},
	}}
	for _, spec := range a.Spec.Metrics {
		m := readings.Metric{Pods: map[string]readings.Sample{}}
		for pod, value := range s.usage {
			m.Pods[pod] = readings.Sample{Value: resource.MustParse(value), Since: s.Now.Add(-period)}
		}
		if s.total != "" {
			m.Total = resource.MustParse(s.total)
		} else if spec.External != nil || spec.Object != nil {
			m.Err = errors.New("the adapter is down")
		}
		r.Metrics = append(r.Metrics, m)
	}
	return r
}

// addPods adds a pod that requests 100m and 100Mi for each word: its usage or "?", and perhaps ":STATE".
func (s *scene) addPods(words string) *scene {
	for i, word := range strings.Fields(words) {
		value, state, _ := strings.Cut(word, ":")
		requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("100Mi")}}
		started := metav1.NewTime(s.Now.Add(-time.Hour))
		pod := &corev1.Pod{ObjectMeta: plantest.Meta(fmt.Sprint("web-", i), "app=web"), Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "app", Resources: requests}}, InitContainers: []corev1.Container{{Name: "prepare"}},
		}, Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &started, Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: started},
		}}}
		switch ready := &pod.Status.Conditions[0]; state {
		case "pending":
			pod.Status = corev1.PodStatus{Phase: corev1.PodPending}
		case "failed":
			pod.Status.Phase = corev1.PodFailed
		case "leaving":
			pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &started, new(int64(30))
		case "fresh":
			started.Time = s.Now.Add(-10 * time.Second)
			ready.LastTransitionTime = started
		case "never-ready":
			ready.Status = corev1.ConditionFalse
		case "overloaded":
			ready.Status, ready.LastTransitionTime = corev1.ConditionFalse, metav1.NewTime(s.Now)
		case "sidecar":
			pod.Spec.InitContainers[0] = corev1.Container{Name: "side", Resources: requests, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}
		case "pod-level":
			pod.Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("400m")}}
		case "no-request":
			pod.Spec.Containers[0].Resources.Requests = nil
		}
		if plantest.Put(s.World, pod); value != "?" {
			s.usage[pod.Name] = value
		}
	}
	return s
}

func (s *scene) size() int32 { return *plantest.Current(s.World, s.target).Spec.Replicas }

func (s *scene) resize(replicas int32) {
	plantest.Edit(s.World, s.target, func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas })
}

func (s *scene) status() *autoscalingv2.HorizontalPodAutoscalerStatus {
	return &plantest.Current(s.World, s.scaler).Status
}

// sizes lets a period pass for each total, and returns the size after each.
func (s *scene) sizes(totals string) string {
	var sizes []string
	for s.total = range strings.FieldsSeq(totals) {
		s.Pass(period)
		sizes = append(sizes, fmt.Sprint(s.size()))
	}
	return strings.Join(sizes, " ")
}

// expect checks the size, and conditions that are given as "Type=Status/Reason".
func (s *scene) expect(size int32, conditions ...string) {
	s.t.Helper()
	for _, want := range conditions {
		kind, _, _ := strings.Cut(want, "=")
		if c := conditionOf(s.status(), conditionType(kind)); fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason) != want {
			s.t.Fatalf("want %s, have %v", want, s.status().Conditions)
		}
	}
	if s.size() != size {
		s.t.Fatalf("there are %d replicas, want %d; the status is %v", s.size(), size, s.status())
	}
}
