package main

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// swap makes folder, with the file "where" in it, and keeps exchanging it with a link to target.
// The file /swapping says that it has begun.
func swap(folder, target string) error {
	link := folder + ".link"
	err := errors.Join(os.Mkdir(folder, 0o755), os.WriteFile(filepath.Join(folder, "where"), []byte("inside"), 0o644),
		os.Symlink(target, link), os.WriteFile("/swapping", nil, 0o644))
	for pace := time.Tick(5 * time.Millisecond); err == nil; <-pace {
		err = unix.Renameat2(unix.AT_FDCWD, folder, unix.AT_FDCWD, link, unix.RENAME_EXCHANGE)
	}
	return err
}
