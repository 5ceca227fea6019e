// The controller keeps the cluster's objects in step with each other: Deployments with their
// pods, Services with their endpoints, dependents with their owners, and Nodes with their
// heartbeats. Each package beside this file is one such job; docs/controllers.md describes them.
package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"wherry.dev/wherry/services/controller/autoscaler"
	"wherry.dev/wherry/services/controller/certificates"
	"wherry.dev/wherry/services/controller/cronjob"
	"wherry.dev/wherry/services/controller/daemonset"
	"wherry.dev/wherry/services/controller/deployment"
	"wherry.dev/wherry/services/controller/disruption"
	"wherry.dev/wherry/services/controller/endpoints"
	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/garbage"
	"wherry.dev/wherry/services/controller/ingress"
	"wherry.dev/wherry/services/controller/job"
	"wherry.dev/wherry/services/controller/loadbalancer"
	"wherry.dev/wherry/services/controller/namespace"
	"wherry.dev/wherry/services/controller/node"
	"wherry.dev/wherry/services/controller/protection"
	"wherry.dev/wherry/services/controller/quota"
	"wherry.dev/wherry/services/controller/readings"
	"wherry.dev/wherry/services/controller/replicaset"
	"wherry.dev/wherry/services/controller/roles"
	"wherry.dev/wherry/services/controller/statefulset"
	"wherry.dev/wherry/services/controller/volume"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/reconcile"
	"wherry.dev/wherry/services/internal/service"
)

func main() {
	service.Main("controller", func(ctx context.Context) error {
		rootCA, err := pki.ReadCredential(filepath.Join(service.Credentials(), pki.CAFile))
		if err != nil {
			return err
		}
		written := service.Setting("WHERRY_EVENT_AGE", "1h")
		eventAge, err := time.ParseDuration(written)
		if err != nil || eventAge < time.Second {
			return fmt.Errorf("WHERRY_EVENT_AGE must be a duration of at least 1s, such as 1h, not %q", written)
		}
		api := readings.NewClient(service.Setting("WHERRY_GATEWAY_URL", "https://gateway:6443"), service.Credentials())
		all := append(controllers(string(rootCA)), autoscaler.Controller(api.Read), events.Expiry(eventAge))
		return reconcile.Service{View: feed.ControllerView, Lease: reconcile.ControllerLease, Controllers: all}.Serve(ctx)
	})
}

func controllers(rootCA string) []reconcile.Controller {
	return []reconcile.Controller{
		deployment.Controller,
		replicaset.Controller,
		replicaset.Replication,
		statefulset.Controller,
		daemonset.Controller,
		job.Controller,
		job.Release,
		job.Expiry,
		cronjob.Controller,
		disruption.Controller,
		certificates.Expiry,
		roles.Aggregation,
		endpoints.Controller,
		loadbalancer.Controller,
		ingress.Controller,
		garbage.Collector,
		volume.Binding,
		volume.Reclaiming,
		volume.Attaching,
		volume.Ephemeral,
		protection.Controller,
		quota.Controller,
		namespace.Removal,
		namespace.DefaultAccount,
		namespace.RootCA(rootCA),
		node.PodRanges,
		node.Taints,
		node.StrandedPods,
		node.Heartbeats(),
		node.Eviction(),
	}
}
