package long

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// footprint is what a cluster has on its host, each as "KIND: WHERE WHAT".
type footprint map[string]bool

func (f footprint) add(prefix string, items ...string) {
	for _, item := range items {
		f[prefix+" "+item] = true
	}
}

func (f footprint) beyond(earlier footprint) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(item string) bool { return earlier[item] })
}

var (
	podAddress = regexp.MustCompile(`10\.244\.\d+\.\d+|dport \d+|\. [2-9]\d{4}\b`)
	podUID     = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

func traces(t *testing.T, u *cluster.User) footprint {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("this test looks into the nodes' namespaces, and needs root, nsenter, ip and nft for that")
	}
	f, ours := footprint{}, "label=wherry.dev/cluster="+project
	lines := func(text string) []string { return strings.Split(text, "\n") }
	f.add("container:", lines(docker(t, "ps", "--all", "--filter", ours, "--format", "{{.Names}}"))...)
	f.add("volume:", lines(docker(t, "volume", "ls", "--quiet", "--filter", ours))...)
	// The volume that an image declares has no label, but it has the image's file.
	for _, folder := range lines(docker(t, "volume", "ls", "--format", "{{.Mountpoint}}")) {
		if _, err := os.Stat(filepath.Join(folder, u.Namespace)); err == nil {
			f.add("volume:", folder)
		}
	}
	for _, node := range cluster.Nodes {
		pid := docker(t, "inspect", "--format", "{{.State.Pid}}", docker(t, "compose", "ps", "--quiet", node+"-agent"))
		inside := func(args ...string) string {
			return cluster.Run(t, command(t, "nsenter", append([]string{"--target", pid, "--net"}, args...)...))
		}
		f.add("link: "+node, lines(inside("ip", "-brief", "link"))...)
		f.add("address: "+node, lines(inside("ip", "-brief", "-4", "address"))...)
		f.add("route: "+node, lines(inside("ip", "route"))...)
		f.add("rule: "+node, podAddress.FindAllString(inside("nft", "list", "ruleset"), -1)...)
		for _, process := range []string{pid, "self"} {
			mounts, err := os.ReadFile("/proc/" + process + "/mounts")
			u.Check(err)
			f.add("mount:", slices.DeleteFunc(lines(string(mounts)), func(mount string) bool {
				return !podUID.MatchString(mount) || process == "self" && !strings.Contains(mount, project+"_")
			})...)
		}
		for _, folder := range []string{"var/lib/wherry", "var/lib/wherry-memory"} {
			// What goes during the walk is not left behind.
			_ = fs.WalkDir(os.DirFS("/proc/"+pid+"/root"), folder, func(name string, entry fs.DirEntry, err error) error {
				if err == nil && (!entry.IsDir() || podUID.MatchString(name)) {
					f.add("file: "+node, name)
				}
				return nil
			})
		}
	}
	return f
}
