package volumes

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/recipe"
)

const (
	lastWordsFile = "termination-log"
	// maxLastWords is how much of a termination message a status carries.
	maxLastWords = 4096
)

// binding is a mount whose source the agent can see too.
type binding struct {
	source   Folder
	target   string
	readOnly bool
	// written marks a whole volume that the agent writes.
	written bool
	asked   corev1.VolumeMount
}

// Mounts prepares everything that one run of a container has mounted. Call Unpin once it has started.
func (s Store) Mounts(pod *corev1.Pod, c corev1.Container, life engine.Life, env recipe.Variables, opened Opened) ([]engine.Mount, error) {
	if err := s.Unpin(pod.UID, c.Name); err != nil {
		return nil, err
	}
	var bindings []binding
	for i, mount := range c.VolumeMounts {
		b, err := s.bind(pod, mount, fmt.Sprint(pinsOf(c.Name), i), env, opened)
		if err != nil {
			return nil, fmt.Errorf("failed to prepare volumeMount %q of container %q: %w", mount.Name, c.Name, err)
		}
		bindings = append(bindings, b)
	}
	run := s.runFolder(pod.UID, life)
	if err := errors.Join(os.RemoveAll(run.Here), os.MkdirAll(run.Here, 0o700)); err != nil {
		return nil, err
	}
	for _, file := range []struct {
		name, target, text string
		mode               fs.FileMode
	}{
		{"hosts", "/etc/hosts", recipe.Hosts(pod), 0o644},
		{"resolv.conf", "/etc/resolv.conf", recipe.ResolvConf(pod), 0o644},
		{lastWordsFile, c.TerminationMessagePath, "", 0o666},
	} {
		target, source := path.Join("/", file.target), run.Join(file.name)
		if file.target == "" || slices.ContainsFunc(bindings, func(b binding) bool { return b.target == target }) {
			continue
		}
		if err := errors.Join(os.WriteFile(source.Here, []byte(file.text), file.mode), os.Chmod(source.Here, file.mode)); err != nil {
			return nil, err
		}
		bindings = append(bindings, binding{source: source, target: target})
	}
	var mounts []engine.Mount
	for _, b := range bindings {
		if err := makeMountPoint(b, bindings); err != nil {
			return nil, fmt.Errorf("making the mount point %s: %w", b.target, err)
		}
		mounts = append(mounts, engine.Mount{
			Source: b.source.OnHost, Target: b.target, ReadOnly: b.readOnly, Propagation: ptr.Deref(b.asked.MountPropagation, ""),
			WhollyReadOnly: ptr.Deref(b.asked.RecursiveReadOnly, "") == corev1.RecursiveReadOnlyEnabled,
		})
	}
	return mounts, nil
}

// bind finds the source of a mount. If that is a subPath which a pod could change, it is pinned as entry.
func (s Store) bind(pod *corev1.Pod, mount corev1.VolumeMount, entry string, env recipe.Variables, opened Opened) (binding, error) {
	i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
	b, writable := opened.volumes[mount.Name]
	image := i >= 0 && pod.Spec.Volumes[i].Image != nil
	if i < 0 || !writable && !image && !recipe.Written(pod.Spec.Volumes[i]) {
		return b, errors.New("the pod has no such volume")
	}
	if !writable {
		b = binding{source: s.folder(pod, pod.Spec.Volumes[i]), readOnly: true}
	}
	b.target, b.readOnly, b.asked = path.Join("/", mount.MountPath), b.readOnly || mount.ReadOnly, mount
	sub := mount.SubPath
	if mount.SubPathExpr != "" {
		// With an empty variable, "tenants/$(NAME)" would be the folder of them all.
		set := maps.Clone(env)
		maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
		if sub = set.Expand(mount.SubPathExpr); strings.Contains(sub, "$(") {
			return b, fmt.Errorf("subPathExpr %q names a variable that has no value", mount.SubPathExpr)
		}
	}
	if sub == "" {
		b.written = !writable && !image
		return b, nil
	}
	if path.IsAbs(sub) || slices.Contains(strings.Split(sub, "/"), "..") {
		return b, fmt.Errorf("subPath %q must be a relative path without '..'", sub)
	}
	if image {
		var err error
		b.source, err = inImage(b.source, sub)
		return b, err
	}
	file, err := openSubPath(b.source.Here, sub)
	if err != nil {
		return b, fmt.Errorf("subPath %q: %w", sub, err)
	}
	defer file.Close()
	if writable {
		b.source, err = s.pin(pod.UID, opened.sandbox, entry, file)
	} else {
		b.source = b.source.Join(sub)
	}
	return b, err
}

// makeMountPoint does for a mount inside a read-only volume what the engine cannot.
func makeMountPoint(inner binding, all []binding) error {
	for _, outer := range all {
		rest, nested := strings.CutPrefix(inner.target, outer.target+"/")
		if !nested || !outer.written {
			continue
		}
		point := outer.source.Join(rest).Here
		if _, err := os.Stat(point); err == nil {
			continue
		}
		source, err := os.Stat(inner.source.Here)
		if err == nil && source.IsDir() {
			err = os.MkdirAll(point, 0o755)
		} else if err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(point), 0o755), os.WriteFile(point, nil, 0o644))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// LastWords returns the end of what a run wrote to its terminationMessagePath.
func (s Store) LastWords(uid types.UID, life engine.Life) string {
	file, err := os.Open(s.runFolder(uid, life).Join(lastWordsFile).Here)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-maxLastWords, io.SeekEnd) // A shorter file stays at its start.
	text, _ := io.ReadAll(io.LimitReader(file, maxLastWords))
	return string(text)
}
