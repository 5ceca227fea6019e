package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// prepareStaticPods makes each node's folder before the engine can, which would give it to root.
func (c cluster) prepareStaticPods() error {
	for _, node := range append([]string{""}, c.nodes...) {
		f := folder{filepath.Join(c.admin.path, "static-pods", node), c.admin.owner}
		err := os.Mkdir(f.path, 0o700)
		if err == nil || errors.Is(err, fs.ErrExist) {
			err = f.claim()
		}
		if err != nil {
			return fmt.Errorf("preparing the folder of static pods in %s: %w", c.adminOnHost, err)
		}
	}
	return nil
}
