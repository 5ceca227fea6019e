package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/dockervolume"
)

func (v *visit) checkVolumes(ctx context.Context, cluster Cluster) {
	// The engine is asked first: a volume is made only after its PersistentVolume.
	listed, err := docker(ctx, "volume", "ls", "--quiet", "--filter", v.label(), "--filter", "label=wherry.dev/role=claim")
	if err != nil {
		v.find("volumes", Skipped, "See that the engine answers.", "they cannot be listed: %v", err)
		return
	}
	names := strings.Fields(listed)
	if len(names) == 0 {
		v.find("volumes", OK, "", "cluster %s has no claims' volumes", v.project())
		return
	}
	port, volumes, err := cluster(ctx)
	if err == nil && !v.publishes(port) {
		// Against another cluster's objects, every volume would look fit to remove.
		err = fmt.Errorf("the kubeconfig is not that of cluster %s", v.project())
	}
	if err != nil {
		v.find("volumes", Skipped, "Start the cluster, and set KUBECONFIG to its kubeconfig.", "their claims cannot be looked up: %v", err)
		return
	}
	v.findings = append(v.findings, judgeVolumes(v.project(), names, volumes)...)
}

func judgeVolumes(project string, names []string, volumes []corev1.PersistentVolume) (findings []Finding) {
	for _, name := range names {
		owners := slices.DeleteFunc(slices.Clone(volumes), func(v corev1.PersistentVolume) bool { return project+"_"+dockervolume.Handle(&v) != name })
		claimed := slices.ContainsFunc(owners, func(v corev1.PersistentVolume) bool {
			return v.Spec.ClaimRef != nil && v.Status.Phase != corev1.VolumeReleased || dockervolume.Condemned(&v)
		})
		if claimed {
			continue
		}
		removal := "docker volume rm " + name
		if len(owners) > 0 {
			removal = "kubectl delete pv " + owners[0].Name + " && " + removal
		}
		findings = append(findings, Finding{"volumes", Warning, "no claim owns the Docker volume " + name,
			"Claim it again as docs/volumes.md says or, if its data is not needed, run `" + removal + "`."})
	}
	if findings == nil {
		return []Finding{{Check: "volumes", Level: OK, Message: fmt.Sprintf("claims own all the volumes, of which there are %d", len(names))}}
	}
	return findings
}
