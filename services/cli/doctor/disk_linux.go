package doctor

import "syscall"

func roomIn(path string) (free, size float64, err error) {
	var disk syscall.Statfs_t
	err = syscall.Statfs(path, &disk)
	return float64(disk.Bavail) * float64(disk.Bsize), float64(disk.Blocks) * float64(disk.Bsize), err
}
