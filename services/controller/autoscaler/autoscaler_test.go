package autoscaler

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func TestWhatTheMetricsAskFor(t *testing.T) {
	const (
		memory    = "{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 50Mi}}}"
		container = "{type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 50}}}"
		requests  = "{type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: 10}}}"
		latency   = "{type: Object, object: {describedObject: {kind: Service, name: web}, metric: {name: latency}, target: {type: Value, value: 100m}}}"
	)
	for _, c := range []struct {
		name, metrics, pods, total string
		from, to                   int32
		// shows is a part of the status, in JSON.
		shows string
	}{
		{"twice the target", halfCPU, "100m 100m", "", 2, 4, `"averageValue":"100m","averageUtilization":100`},
		{"a fifth of it", halfCPU, "10m 10m 10m 10m 10m", "", 5, 1, `"averageUtilization":10`},
		{"at the upper tolerance", halfCPU, "55m 55m", "", 2, 2, "ReadyForNewScale"},
		{"past it", halfCPU, "56m 56m", "", 2, 3, "SucceededRescale"},
		{"at the lower tolerance", halfCPU, strings.Repeat("45m ", 10), "", 10, 10, "DesiredWithinRange"},
		{"an exact multiple is not rounded up", halfCPU, strings.Repeat("70m ", 5), "", 5, 7, ""},
		{"a missing pod uses nothing on the way up", halfCPU, "100m ?", "", 2, 2, `"averageUtilization":100`},
		{"and all its request on the way down", halfCPU, "5m 5m 5m ?", "", 4, 3, `"averageUtilization":5`},
		{"and never turns the direction", halfCPU, "40m ? ?", "", 3, 3, ""},
		{"a pending pod damps growth", halfCPU, "150m ?:pending", "", 2, 3, ""},
		{"and does not hold a shrink up", halfCPU, "10m 10m ?:pending", "", 3, 1, ""},
		{"the CPU of a start is no load", halfCPU, "50m 900m:fresh 900m:never-ready", "", 3, 3, `"averageUtilization":50`},
		{"but its memory is", memory, "50Mi 250Mi:fresh", "", 2, 6, `"averageValue":"150Mi"`},
		{"a pod that was ready still counts", halfCPU, "50m 250m:overloaded", "", 2, 6, ""},
		{"one that has ended does not", halfCPU, "50m 900m:failed 900m:leaving", "", 1, 1, ""},
		{"a rollout's extra pods add none below the target", halfCPU, "40m 40m 40m 40m", "", 2, 2, ""},
		{"a sidecar's request counts", halfCPU, "100m:sidecar", "", 1, 1, `"averageUtilization":50`},
		{"a pod's own request comes first", halfCPU, "200m:pod-level", "", 1, 1, `"averageUtilization":50`},
		{"one container's request alone", container, "100m:sidecar", "", 1, 2, `"container":"app"`},
		{"no request", halfCPU, "100m:no-request", "", 1, 1, "missing request for cpu in container app of Pod web-0"},
		{"no figures", halfCPU, "? ?", "", 2, 2, "FailedGetResourceMetric"},
		{"no pods", container, "", "", 2, 2, "FailedGetContainerResourceMetric"},
		{"a custom metric", requests, "30 20", "", 2, 5, `"averageValue":"25"`},
		{"a value counts the ready pods", latency, "? ? ?:pending", "200m", 3, 4, `"value":"200m"`},
		{"and with none takes none away", latency, "?:pending ?:pending", "200m", 2, 2, ""},
		{"an average is shared out", queue, "", "7", 2, 7, `"averageValue":"3500m"`},
		{"an absurd value", queue, "", "9e99", 2, 100, "TooManyReplicas"},
		{"a negative one", queue, "", "-5", 2, 1, "TooFewReplicas"},
		{"the highest metric wins", halfCPU + "," + queue, "10m 10m", "3", 2, 3, "from external metric jobs"},
		{"an unknown one lets it grow", queue + "," + halfCPU, "100m 100m", "", 2, 4, "ValidMetricFound"},
		{"and not shrink", queue + "," + halfCPU, "1m 1m", "", 2, 2, "FailedGetExternalMetric"},
		{"above the range", halfCPU, "", "", 200, 100, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t, c.from).addPods(c.pods)
			s.total = c.total
			s.autoscale("web", c.metrics, freely).expect(c.to)
			status, err := json.Marshal(s.status())
			if err != nil || !strings.Contains(string(status), c.shows) || s.status().CurrentReplicas != c.from || s.status().DesiredReplicas != c.to {
				t.Errorf("the status is %s (%v), and should show %s", status, err, c.shows)
			}
		})
	}
}

func TestBehaviors(t *testing.T) {
	const (
		both    = "stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 4, periodSeconds: 15}, {type: Percent, value: 50, periodSeconds: 15}]"
		windows = "{stabilizationWindowSeconds: 45, policies: [{type: Pods, value: 1000, periodSeconds: 1}]}"
	)
	for _, c := range []struct {
		name, up, down string
		from           int32
		totals, sizes  string
		condition      string
	}{
		{"a dip is sat out", "", windows, 9, "2 2 9 2 5 3 3 3", "9 9 9 9 9 5 5 3", "AbleToScale=True/SucceededRescale"},
		{"so is a spike", windows, "", 2, "9 2 9 9 5 9", "2 2 2 2 5 5", "AbleToScale=True/ScaleUpStabilized"},
		{"the policy that allows most", "{" + both + "}", "", 2, "99 99 99 99", "6 10 15 23", "ScalingLimited=True/ScaleUpLimit"},
		{"or least", "{selectPolicy: Min, " + both + "}", "", 2, "99 99 99 99 99", "3 5 8 12 16", "ScalingLimited=True/ScaleUpLimit"},
		{"the same downwards", "", "{" + both + "}", 21, "1 1 1 1", "10 5 1 1", "ScalingLimited=False/DesiredWithinRange"},
		{"a period spans decisions", "", "{stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 3, periodSeconds: 60}]}",
			10, "8 1 1 1 1 1", "8 7 7 7 5 4", "ScalingLimited=True/ScaleDownLimit"},
		{"a direction is disabled", "", "{selectPolicy: Disabled, " + both + "}", 5, "1 8 1", "5 8 8", "ScalingLimited=True/ScaleDownLimit"},
		{"a tolerance of its own", "{tolerance: 10m, " + both + "}", "{tolerance: 500m, " + both + "}", 20, "10 21", "20 21", "ScalingActive=True/ValidMetricFound"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t, c.from).autoscale("web", queue, "behavior: {scaleUp: "+cmp.Or(c.up, atOnce)+", scaleDown: "+cmp.Or(c.down, atOnce)+"}")
			if got := s.sizes(c.totals); got != c.sizes {
				t.Fatalf("the sizes were %s, want %s", got, c.sizes)
			}
			s.expect(s.status().DesiredReplicas, c.condition)
		})
	}
}

func TestWithNoBehaviorItDoublesAndShrinksAfterFiveMinutes(t *testing.T) {
	s := newScene(t, 1).autoscale("web", queue, "maxReplicas: 12")
	s.Events()
	plantest.Expect(t, "the sizes", []string{s.sizes("50 50 50"), s.sizes(strings.Repeat("2 ", 19))}, "4 8 12", strings.Repeat("12 ", 18)+"12")
	s.expect(12, "AbleToScale=True/ScaleDownStabilized")
	s.sizes("2")
	s.expect(2)
	plantest.Expect(t, "the Events", s.Events(),
		"SuccessfulRescale: New size: 4; reason: external metric jobs above target",
		"SuccessfulRescale: New size: 8; reason: external metric jobs above target",
		"SuccessfulRescale: New size: 12; reason: external metric jobs above target",
		"SuccessfulRescale: New size: 2; reason: All metrics below target")
	if !s.status().LastScaleTime.Time.Equal(s.Now) {
		t.Errorf("lastScaleTime is %v at %v", s.status().LastScaleTime, s.Now)
	}
}

func TestANewLeaderDoesNotShrinkBeforeAWholeWindow(t *testing.T) {
	s := newScene(t, 8)
	s.total = "1"
	s.autoscale("web", queue, "").expect(8, "AbleToScale=True/ScaleDownStabilized")
	s.Pass(time.Hour)
	s.expect(8)
	s.sizes(strings.Repeat("1 ", 20))
	s.expect(1)
}

func TestItWakesOnlyWhatItPutToSleep(t *testing.T) {
	s := newScene(t, 2).autoscale("web", queue, "minReplicas: 0, "+freely)
	s.sizes("0 0")
	s.expect(0, "ScaledToZero=True/ScaledToZero", "ScalingActive=True/ValidMetricFound")
	s.sizes("3")
	s.expect(3, "ScaledToZero=False/NotScaledToZero")
	s.resize(0)
	s.sizes("9 9")
	s.expect(0, "ScalingActive=False/ScalingDisabled")

	s.resize(1)
	s.sizes("0")
	plantest.Edit(s.World, s.scaler, func(a *autoscaler) { a.Spec.MinReplicas = new(int32(2)) })
	s.Settle()
	s.expect(2)
}

func TestFaultsAreToldAndCauseNoLoop(t *testing.T) {
	for reason, spoil := range map[string]func(*scene){
		"":                        func(*scene) {},
		"FailedGetScale":          func(s *scene) { s.Remove(cache.RefOf(s.target)) },
		"InvalidSelector":         func(s *scene) { s.selector = "" },
		"AmbiguousSelector":       func(s *scene) { s.autoscale("rival", queue, "") },
		"FailedGetExternalMetric": func(s *scene) { s.total = "" },
	} {
		t.Run(reason, func(t *testing.T) {
			s := newScene(t, 2).addPods("? ?")
			s.total = "2"
			spoil(s.autoscale("web", queue, ""))
			s.Pass(period)
			told := strings.Join(s.Events(), "\n")
			if status := s.status().String(); !strings.Contains(status, reason) || !strings.Contains(told, reason) {
				t.Fatalf("the status is %s, and the Events %q", status, told)
			}
			s.Writes()
			s.readings = 0
			for range 9 * 60 {
				s.Pass(time.Second)
			}
			scalers := len(cache.HorizontalPodAutoscalers.All(s.State))
			if writes, events := s.Writes(), s.Events(); len(writes)+len(events) > 0 || s.readings != 36*scalers {
				t.Errorf("in nine minutes it took %d readings, wrote %v and told %q", s.readings, writes, events)
			}
			s.Pass(time.Minute)
			if again := strings.Join(s.Events(), "\n"); !strings.Contains(again, reason) || len(s.Writes()) > 0 {
				t.Errorf("after ten it told %q", again)
			}
		})
	}
}

func TestARefusedRescaleIsToldAndSpendsNoAllowance(t *testing.T) {
	s := newScene(t, 2).autoscale("web", queue, "behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 600}]}}")
	s.Events()
	s.Admit = func(w client.Write) error {
		if w.Subresource == "scale" {
			return apierrors.NewForbidden(schema.GroupResource{Resource: "deployments"}, "web", errors.New("frozen"))
		}
		return nil
	}
	s.sizes("9")
	s.expect(2, "AbleToScale=False/FailedUpdateScale")
	plantest.Expect(t, "the Events", s.Events(), `FailedRescale: New size: 4; reason: external metric jobs above target; error: deployments "web" is forbidden: frozen`)
	s.Admit, s.readings = nil, 0
	if s.Pass(period - time.Second); s.readings > 0 || s.status().LastScaleTime != nil {
		t.Fatalf("it took %d readings early, and the status is %v", s.readings, s.status())
	}
	plantest.Expect(t, "the sizes", []string{s.sizes("9 9")}, "4 4")
}

func TestARescaleNeverOverwritesAUsersOwn(t *testing.T) {
	s := newScene(t, 2).autoscale("web", queue, freely)
	s.total, s.readings = "9", 0
	plantest.Edit(s.World, s.scaler, func(a *autoscaler) { a.Spec.MaxReplicas = 50 })
	for s.readings == 0 {
		s.Move()
	}
	s.resize(0)
	s.Settle()
	s.Pass(retryAfter)
	s.expect(0, string(autoscalingv2.ScalingActive)+"=False/ScalingDisabled")
}
