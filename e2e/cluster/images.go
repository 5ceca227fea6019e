package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Pause is the Command of a pod whose image is from BuildImage.
const Pause = "[/anchor, pause]"

// BuildImage makes a small image like no other, with further Dockerfile lines such as VOLUME, and
// returns its ID. Its folder /mark has a file named for the namespace.
// It is removed from the engine at the end.
func (u *User) BuildImage(name string, changes ...string) string {
	u.t.Helper()
	mark := u.t.TempDir()
	u.Check(os.WriteFile(filepath.Join(mark, u.Namespace), []byte(rand.Text()), 0o644))
	draft := u.docker("create", "--network=none", os.Getenv("COMPOSE_PROJECT_NAME")+"-anchor:1")
	defer u.docker("rm", draft)
	u.docker("cp", mark, draft+":/mark")
	args := []string{"commit"}
	for _, change := range changes {
		args = append(args, "--change", change)
	}
	id := u.docker(append(args, draft, name)...)
	u.t.Cleanup(func() {
		u.Kubectl("delete", "pods", "--all", "--now")
		Try(u.t, exec.Command("docker", "rmi", "--force", id)) // The engine may never have pulled it.
	})
	return id
}

// ImageOf returns the ID of the image that a pod's container was made from.
func (u *User) ImageOf(pod string) string {
	u.t.Helper()
	return u.docker("inspect", "--format", "{{.Image}}", strings.TrimPrefix(App(u.Pod(pod)).ContainerID, "docker://"))
}

// AwaitWaiting waits until a pod's container waits for one of the reasons, and returns the message.
func (u *User) AwaitWaiting(name string, reasons ...string) string {
	u.t.Helper()
	return App(u.AwaitPod(name, fmt.Sprint("waits with ", reasons), func(pod *corev1.Pod) bool {
		waiting := App(pod).State.Waiting
		return waiting != nil && slices.Contains(reasons, waiting.Reason)
	})).State.Waiting.Message
}

func (u *User) docker(args ...string) string {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return Run(u.t, exec.CommandContext(ctx, "docker", args...))
}
