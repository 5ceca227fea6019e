// Package recovery takes a cluster's objects out for a backup, and puts them into an empty cluster.
package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/backup"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/network"
)

// Recovery is safe for concurrent use.
type Recovery struct {
	Store   *store.Store
	Lineage *Lineage
	// Settle brings the gateway up to date with what has been restored.
	Settle func(context.Context) error
}

// Backup returns the cluster as it is at one revision.
func (r *Recovery) Backup(ctx context.Context) (header backup.Header, records []backup.Record, err error) {
	stored, revision, err := r.Store.Load(ctx, replica.Root)
	if err != nil {
		return header, nil, err
	}
	header = backup.Header{
		Taken: time.Now().UTC().Truncate(time.Second), Revision: revision, PodRange: network.Pods, ServiceRange: network.Services,
		AuthorityCert: r.Lineage.Authority.Cert, AuthorityKey: r.Lineage.Authority.Key,
	}
	for _, record := range stored {
		records = append(records, backup.Record{Key: record.Key, Body: record.Body})
		if resource, _, _ := replica.SplitKey(record.Key); resource == kinds.PersistentVolume.Resource() {
			volume, err := codec.FromBody(kinds.PersistentVolume, record.Body, 0)
			if err != nil {
				return header, nil, err
			}
			listVolume(&header, volume.(*corev1.PersistentVolume))
		}
	}
	return header, records, nil
}

func listVolume(header *backup.Header, volume *corev1.PersistentVolume) {
	listed := backup.Volume{Handle: dockervolume.Handle(volume), Engine: engineOf(volume), Owner: "volume " + volume.Name}
	if claim := volume.Spec.ClaimRef; claim != nil {
		listed.Owner = "claim " + claim.Namespace + "/" + claim.Name
	}
	switch {
	case listed.Handle == "":
		header.Foreign = append(header.Foreign, volume.Name)
	case dockervolume.Unmade(volume), dockervolume.Condemned(volume):
	case !slices.ContainsFunc(header.Volumes, func(v backup.Volume) bool { return v.Handle == listed.Handle }):
		header.Volumes = append(header.Volumes, listed)
	}
}

// engineOf returns "" for a volume that names no engine, as one written by hand may not.
func engineOf(volume *corev1.PersistentVolume) string {
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			for _, r := range term.MatchExpressions {
				if r.Key == dockervolume.EngineLabel && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) > 0 {
					return r.Values[0]
				}
			}
		}
	}
	return ""
}

// Restore stores a stream of objects, whole or not at all.
func (r *Recovery) Restore(ctx context.Context, stream io.Reader, dryRun bool) (report backup.Report, err error) {
	var in incoming
	header, err := backup.ReadObjects(stream, in.add)
	if err == nil {
		err = cmp.Or(sameRanges(header), in.inherit(header, r.Lineage.Authority))
	}
	if err != nil {
		return report, apierrors.NewBadRequest(err.Error() + "; nothing was restored")
	}
	in.After = header.Revision
	// This look holds up no commit, which matters in a large cluster that is about to be refused.
	current, _, err := r.Store.Load(ctx, replica.Root)
	if err != nil {
		return report, err
	}
	if _, report, err = in.over(current); err != nil || dryRun {
		return report, err
	}
	report.Revision, err = r.Store.Restore(ctx, replica.Root, func(current []store.Record) (store.Restoration, error) {
		restoration, _, err := in.over(current)
		return restoration, err
	})
	if errors.Is(err, store.ErrMalformed) {
		return report, apierrors.NewBadRequest(err.Error() + "; nothing was restored")
	}
	if err != nil {
		return report, err
	}
	slog.Info("restored a backup", "taken", header.Taken, "objects", report.Objects, "revision", report.Revision)
	if err := r.Settle(ctx); err != nil {
		slog.Warn("the restored cluster has not settled yet", "error", err)
	}
	return report, nil
}

func sameRanges(header backup.Header) error {
	if header.PodRange != network.Pods || header.ServiceRange != network.Services {
		return fmt.Errorf("the backup needs a cluster made with WHERRY_POD_RANGE=%s and WHERRY_SERVICE_RANGE=%s, and this one has %s and %s",
			header.PodRange, header.ServiceRange, network.Pods, network.Services)
	}
	return nil
}
