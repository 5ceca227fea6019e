package main

// row is one figure of a report.
type row struct {
	name, unit string
	// must and goal are Wherry's figure over Kubernetes', or 0 where none is set.
	must, goal float64
}

const perSecond = "/s"

var (
	createsRow    = row{"Create 5,000 ConfigMaps, 64 clients", perSecond, 2.5, 4}
	latencyRow    = row{"The same from one client, median", "ms", 0.6, 0.35}
	watchersRow   = row{"One change to 100 watchers, p99", "ms", 0.5, 0.25}
	listRow       = row{"List 5,000 pods as JSON", "ms", 0.33, 0.15}
	firstListRow  = row{name: "The first such list", unit: "ms"}
	bindRow       = row{"Deployment to 2,000 bound pods", perSecond, 4, 10}
	podRow        = row{"Deployment to a Ready pod", "ms", 0.75, 0.4}
	replicasRow   = row{"The same with 30 replicas", "s", 0.8, 0.5}
	idleMemoryRow = row{"Idle memory, one node", "MiB", 0.35, 0.2}
	memoryRow     = row{"Control plane memory after the work", "MiB", 0.33, 0.2}
	idleCPURow    = row{"Idle CPU", "% of a core", 0.33, 0.15}
	runtimeCPURow = row{name: "Idle CPU of the container runtime", unit: "% of a core"}
	startRow      = row{"Empty data to a Ready node", "s", 2, 1}

	comparedRows = []row{
		createsRow, latencyRow, watchersRow, listRow, firstListRow, bindRow, podRow, replicasRow,
		idleMemoryRow, memoryRow, idleCPURow, runtimeCPURow, startRow,
	}
)

// meets reports whether a ratio is as good as a bound.
func (r row) meets(ratio, bound float64) bool {
	if r.unit == perSecond {
		return ratio >= bound
	}
	return ratio <= bound
}
