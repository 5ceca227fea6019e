package long

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

var shellImage sync.Once

// newShellUser is for a test whose pods run busybox.
func newShellUser(t *testing.T) *cluster.User {
	t.Helper()
	u := newParallelUser(t)
	shellImage.Do(func() { cluster.Run(t, command(t, "make", "offline-images")) })
	return u
}

// podOf is a pod with the label app=NAME, and a spec that is not indented. In that, $BUSYBOX and
// $SPECIMEN stand for the fields of a container that name its image, and $IDLE for a busybox that waits.
func podOf(name, spec string) string {
	spec = strings.NewReplacer(
		"$BUSYBOX", "image: busybox, imagePullPolicy: Never",
		"$SPECIMEN", "image: $IMAGE, imagePullPolicy: Never",
		"$IDLE", `image: busybox, imagePullPolicy: Never, command: [sh, -c, 'trap exit TERM; sleep 9999 & wait']`,
		"\n", "\n  ").Replace(spec)
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %[1]s, labels: {app: %[1]s}}\nspec:\n  %[2]s", name, spec)
}

func runPod(u *cluster.User, name, spec string) *corev1.Pod {
	u.Apply(podOf(name, spec))
	return u.AwaitPod(name, "is ready", cluster.IsReady)
}

// finishPod runs a pod that is not restarted, to its end.
func finishPod(u *cluster.User, name, spec string) *corev1.Pod {
	u.Apply(podOf(name, "restartPolicy: Never\n"+spec))
	return u.AwaitPod(name, "has ended", cluster.HasEnded)
}

func awaitLog(u *cluster.User, pod, container string, phrases ...string) {
	u.AwaitOutput("logs "+pod+" -c "+container, phrases...)
}

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// cgroupFile is a script that prints a container's own file of cgroup v1, or else that of v2.
func cgroupFile(v1, v2 string) string {
	return fmt.Sprintf("cat /sys/fs/cgroup/%s 2>/dev/null || cat /sys/fs/cgroup/%s;", v1, v2)
}

var (
	memoryLimit = cgroupFile("memory/memory.limit_in_bytes", "memory.max")
	cpuLimit    = cgroupFile("cpu/cpu.cfs_quota_us", "cpu.max")
)
