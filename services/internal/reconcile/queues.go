package reconcile

// depths returns what counts the keys that wait for each controller.
func depths(loops []*loop) func() map[string]int64 {
	return func() map[string]int64 {
		waiting := map[string]int64{}
		for _, l := range loops {
			waiting[l.Name] += int64(l.queue.Len())
		}
		return waiting
	}
}
