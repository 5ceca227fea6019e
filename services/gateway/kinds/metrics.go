package kinds

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1"
)

// Metrics are what pods and nodes use, measured when it is asked for. They are not in All, because
// an APIService may take their group over. The two versions differ only in name.
var Metrics = []*Kind{podMetricsIn("v1"), nodeMetricsIn("v1"), podMetricsIn("v1beta1"), nodeMetricsIn("v1beta1")}

func podMetricsIn(version string) *Kind {
	return define(metricsOf(Pod, version), rules[metricsv1.PodMetrics]{
		list: &metricsv1.PodMetricsList{},
		// Selectors are matched against the pod, so only the keys matter.
		fields: func(*metricsv1.PodMetrics) fields.Set { return fields.Set{"spec.nodeName": ""} },
		cells: func(m *metricsv1.PodMetrics) []any {
			total := corev1.ResourceList{}
			for _, container := range m.Containers {
				for name, used := range container.Usage {
					sum := total[name]
					sum.Add(used)
					total[name] = sum
				}
			}
			return []any{m.Name, total.Cpu().String(), total.Memory().String(), m.Window.Duration.String()}
		},
	})
}

func nodeMetricsIn(version string) *Kind {
	return define(metricsOf(Node, version), rules[metricsv1.NodeMetrics]{
		list: &metricsv1.NodeMetricsList{},
		cells: func(m *metricsv1.NodeMetrics) []any {
			return []any{m.Name, m.Usage.Cpu().String(), m.Usage.Memory().String(), m.Window.Duration.String()}
		},
	})
}

func metricsOf(measured *Kind, version string) Kind {
	return Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: metricsv1.GroupName, Version: version, Kind: measured.Kind + "Metrics"},
		Plural:           measured.Plural,
		Namespaced:       measured.Namespaced,
		Transient:        []string{"get", "list"},
		Columns: columns{
			nameColumn, text("cpu", "The cores in use."), text("memory", "The working set."), text("Window", "The span over which the CPU was averaged."),
		},
	}
}
