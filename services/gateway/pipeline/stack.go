package pipeline

// GrowStack gives a new goroutine, in one step, the stack that a write needs. Go would otherwise
// double it four times on the way down, and copy more of it each time.
//
//go:noinline
func GrowStack() {
	var frame [12 << 10]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}
