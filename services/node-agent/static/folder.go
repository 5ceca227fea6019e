// Package static reads the pods that a node runs because their files are in its folder. It needs no gateway.
package static

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const maxFileBytes = 1 << 20

// folder remembers its files from one reading to the next.
type folder struct {
	path, node string
	files      map[string]file
}

type file struct {
	content []byte
	// pod is from the last content that was good, so that a slip in an edit stops nothing.
	pod   *corev1.Pod
	fault error
}

// read returns the pods, and what is wrong with each file that is not followed. A missing folder is empty.
func (f *folder) read() (pods []*corev1.Pod, faults []string, err error) {
	entries, err := os.ReadDir(f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	files, definers := map[string]file{}, map[string]string{}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || entry.IsDir() {
			continue
		}
		now := f.reread(name)
		if files[name] = now; now.fault != nil {
			faults = append(faults, fmt.Sprintf("%s: %v", name, now.fault))
		}
		if now.pod == nil {
			continue
		}
		key := now.pod.Namespace + "/" + now.pod.Name
		if first := definers[key]; first != "" {
			faults = append(faults, fmt.Sprintf("%s: %s defines the pod %s too", name, first, key))
			continue
		}
		pods, definers[key] = append(pods, now.pod), name
	}
	f.files = files
	return pods, faults, nil
}

func (f *folder) reread(name string) file {
	before := f.files[name]
	content, err := contentOf(filepath.Join(f.path, name))
	if err != nil {
		return file{pod: before.pod, fault: err}
	}
	if before.content != nil && bytes.Equal(content, before.content) {
		return before
	}
	pod, err := parse(content, f.node)
	if err != nil {
		pod = before.pod
	}
	return file{content, pod, err}
}

func contentOf(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxFileBytes:
		return nil, errors.New("it is larger than 1 MiB")
	}
	return os.ReadFile(path)
}
