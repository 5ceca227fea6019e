//go:build !linux

package doctor

import "errors"

// roomIn cannot tell, because the engine is in a virtual machine.
func roomIn(string) (free, size float64, err error) { return 0, 0, errors.ErrUnsupported }
