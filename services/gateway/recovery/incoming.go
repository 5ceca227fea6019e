package recovery

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/registry"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/backup"
)

var builtIn = registry.New(kinds.All)

// incoming is a backup, made ready for any cluster.
type incoming struct {
	store.Restoration
	// nodes are not restored, but lend what people have set on them to those of the same name.
	nodes   []*corev1.Node
	lineage []byte
}

func (in *incoming) add(record backup.Record) error {
	resource, _, name := replica.SplitKey(record.Key)
	switch {
	case !strings.HasPrefix(record.Key, replica.Root) || name == "":
		return fmt.Errorf("the backup has %.200q, which is no object's key", record.Key)
	case record.Key == lineageKey:
		in.lineage = record.Body
		return nil
	case local(record.Key) && resource != kinds.Node.Resource():
		return nil
	}
	write := store.Write{Key: record.Key, Body: record.Body}
	if kind := builtIn.ByResource(resource); kind != nil {
		object, err := codec.FromBody(kind, record.Body, 0)
		if err != nil {
			return fmt.Errorf("reading %.200q: %w", record.Key, err)
		}
		if ofANode(object) {
			return nil
		}
		switch object := object.(type) {
		case *corev1.Node:
			in.nodes = append(in.nodes, object)
			return nil
		case *corev1.Pod:
			stop(object)
			if write.Body, err = codec.ToBody(kind, object); err != nil {
				return err
			}
		}
		if write.Encrypted = kind == kinds.Secret; kind.Claims != nil {
			in.Claims = append(in.Claims, kind.Claims(object)...)
		}
	}
	in.Writes = append(in.Writes, write)
	return nil
}

// stop keeps a pod from passing for ready, at an address that is no longer its own, until its
// agent has looked. It keeps its containers' history, so what must run only once is not run again.
func stop(pod *corev1.Pod) {
	status := &pod.Status
	if status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed {
		return
	}
	status.PodIP, status.PodIPs = "", nil
	for i, condition := range status.Conditions {
		if condition.Type == corev1.PodReady || condition.Type == corev1.ContainersReady {
			status.Conditions[i].Status = corev1.ConditionFalse
		}
	}
	for i := range status.ContainerStatuses {
		status.ContainerStatuses[i].Ready = false
	}
}

// over returns what to store in a cluster, or a 409 if that is not empty.
func (in *incoming) over(current []store.Record) (store.Restoration, backup.Report, error) {
	restoration, report := in.Restoration, backup.Report{Objects: len(in.Writes) - 1}
	restoration.Writes = slices.Clone(in.Writes)
	if err := requireEmpty(current); err != nil {
		return restoration, report, err
	}
	for _, old := range in.nodes {
		key := replica.Key(kinds.Node.Resource(), "", old.Name)
		i := slices.IndexFunc(current, func(r store.Record) bool { return r.Key == key })
		if i < 0 {
			report.MissingNodes = append(report.MissingNodes, old.Name)
			continue
		}
		node, err := codec.FromBody(kinds.Node, current[i].Body, 0)
		if err != nil {
			return restoration, report, err
		}
		adopt(node.(*corev1.Node), old)
		body, err := codec.ToBody(kinds.Node, node)
		if err != nil {
			return restoration, report, err
		}
		restoration.Writes = append(restoration.Writes, store.Write{Key: key, Body: body})
	}
	return restoration, report, nil
}

// adopt gives a node the labels, annotations, taints and cordon of an earlier one. What it has
// already stays, and so its agent's word on the machine counts.
func adopt(node, old *corev1.Node) {
	merged := func(own, others map[string]string) map[string]string {
		all := map[string]string{}
		maps.Copy(all, others)
		maps.Copy(all, own)
		return all
	}
	node.Labels, node.Annotations = merged(node.Labels, old.Labels), merged(node.Annotations, old.Annotations)
	node.Spec.Unschedulable = node.Spec.Unschedulable || old.Spec.Unschedulable
	for _, taint := range old.Spec.Taints {
		held := slices.ContainsFunc(node.Spec.Taints, func(own corev1.Taint) bool { return own.MatchTaint(&taint) })
		// The controller sets these from the node's conditions.
		if !held && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
}
