package capacity

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"wherry.dev/wherry/services/internal/network"
)

// mostPods is how many addresses a node has for them.
const mostPods = 1<<(32-network.NodeBits) - 3

// signals are the names that the kubelet's --eviction-hard has for what is left of a resource.
var signals = map[string]corev1.ResourceName{"memory.available": Memory, "nodefs.available": Disk, "pid.available": PIDs}

// parseSize reads a text such as "cpu=2,memory=4Gi".
func parseSize(text string) (Amounts, error) {
	size := Amounts{}
	for _, item := range items(text) {
		key, value, _ := strings.Cut(item, "=")
		name := corev1.ResourceName(key)
		if name != corev1.ResourceCPU && name != corev1.ResourcePods && !slices.Contains(Scarce, name) {
			return nil, fmt.Errorf("%q does not start with cpu=, memory=, ephemeral-storage=, pods= or pid=", item)
		}
		amount, ok := parseAmount(name, value)
		if !ok || amount == 0 {
			return nil, fmt.Errorf("%q does not end in a quantity above 0, such as 2, 500m or 4Gi", item)
		}
		size[name] = amount
	}
	if size[corev1.ResourcePods] > mostPods {
		return nil, fmt.Errorf("a node has addresses for no more than %d pods", mostPods)
	}
	return size, nil
}

// parseThresholds reads a text such as "memory.available<500Mi,nodefs.available<10%".
func parseThresholds(text string, total Amounts) (Amounts, error) {
	// These are low and absolute, because a laptop with a fiftieth of its disk free should run pods.
	least := Amounts{Memory: 100 << 20, Disk: 256 << 20, PIDs: 500}
	for _, item := range items(text) {
		signal, value, _ := strings.Cut(item, "<")
		name, known := signals[signal]
		if !known {
			return nil, fmt.Errorf("%q does not start with memory.available<, nodefs.available< or pid.available<", item)
		}
		amount, ok := parseAmount(name, value)
		if number, relative := strings.CutSuffix(value, "%"); relative {
			percent, err := strconv.ParseFloat(number, 64)
			amount, ok = int64(float64(total[name])*percent/100), err == nil && percent >= 0 && percent <= 100
		}
		if !ok {
			return nil, fmt.Errorf("%q does not end in a quantity or a percentage, such as 500Mi or 10%%", item)
		}
		least[name] = amount
	}
	return least, nil
}

func items(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func parseAmount(name corev1.ResourceName, text string) (int64, bool) {
	const most = 1 << 52 // In thousandths, this still fits.
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Sign() < 0 || quantity.CmpInt64(most) > 0 {
		return 0, false
	}
	return Amount(name, quantity), true
}
