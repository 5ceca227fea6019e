package recipe

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPodsLimitIsDividedAmongItsContainers(t *testing.T) {
	named := strings.NewReplacer("$SIDECAR", "restartPolicy: Always", "$ASKS", "resources: {requests: {memory:", "$LIMIT", "resources: {limits: {memory:")
	for spec, want := range map[string]string{
		"initContainers: [{name: i}], containers: [{name: a}], ephemeralContainers: [{name: e}]":       "100 100 100",
		"containers: [{name: a}, {name: b}]":                                                           "50 50",
		"containers: [{name: a, $ASKS 66Mi}}}, {name: b}]":                                             "80 20",
		"containers: [{name: a, $LIMIT 10Mi}}}, {name: b}, {name: c}]":                                 "10 45 45",
		"containers: [{name: a, $LIMIT 70Mi}}}, {name: b, $LIMIT 20Mi}}}]":                             "70 20",
		"containers: [{name: a, $LIMIT 100Mi}}}, {name: b, $LIMIT 80Mi}}}]":                            "50 50",
		"initContainers: [{name: i}, {name: s, $SIDECAR}, {name: j}], containers: [{name: a}]":         "100 50 50 50",
		"initContainers: [{name: s, $SIDECAR}, {name: j, $ASKS 90Mi}}}], containers: [{name: a}]":      "10 90 90",
		"initContainers: [{name: s, $SIDECAR, $LIMIT 70Mi}}}], containers: [{name: a, $LIMIT 30Mi}}}]": "70 30",
	} {
		pod := podWith(t, "resources: {limits: {memory: 100Mi}}, "+named.Replace(spec))
		var got []string
		for _, c := range Containers(pod) {
			got = append(got, fmt.Sprint(float64(Resources(pod, c).Memory)/(1<<20)))
		}
		if strings.Join(got, " ") != want || Refusal(pod) != "" {
			t.Errorf("%s: got %s MiB, want %s (%s)", spec, got, want, Refusal(pod))
		}
	}
	pod := podWith(t, "resources: {limits: {cpu: 1, memory: 7Ei}}, containers: [{name: a}, {name: b}]")
	if got := Resources(pod, pod.Spec.Containers[0]); got.CPUQuota != 50_000 || got.Memory != 7<<59 {
		t.Errorf("half of a CPU and of 7Ei is %+v", got)
	}
}

func TestALargerRequestNeverWeighsLess(t *testing.T) {
	for requests, want := range map[string]int64{"": 102, "cpu: 1m": 102, "cpu: 20m": 102, "cpu: 100m": 102, "cpu: 150m": 153, "cpu: 300": 262_144} {
		pod := podWith(t, "containers: [{name: a, resources: {requests: {"+requests+"}}}]")
		if got := Resources(pod, pod.Spec.Containers[0]).CPUShares; got != want {
			t.Errorf("{%s} has %d shares, want %d", requests, got, want)
		}
	}
}
