// Operator is an ordinary controller-runtime operator, which knows nothing of Wherry. It is a module of its
// own, so that nothing else has to compile controller-runtime.
package main

import (
	"errors"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
)

func main() {
	ctrl.SetLogger(klog.NewKlogr())
	if err := run(); err != nil {
		ctrl.Log.Error(err, "the operator failed")
		os.Exit(1)
	}
}

func run() error {
	scheme := runtime.NewScheme()
	addSites(scheme)
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		return err
	}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme: scheme, HealthProbeBindAddress: ":8081",
		LeaderElection: true, LeaderElectionID: "sites", LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	reconciler := &siteReconciler{Client: manager.GetClient(), events: manager.GetEventRecorder("sites")}
	if err := errors.Join(
		ctrl.NewControllerManagedBy(manager).For(&Site{}).Owns(&appsv1.Deployment{}).Owns(&corev1.Service{}, builder.OnlyMetadata).Complete(reconciler),
		ctrl.NewWebhookManagedBy(manager, &Site{}).Complete(),
		manager.AddReadyzCheck("ping", healthz.Ping),
		manager.AddReadyzCheck("webhooks", manager.GetWebhookServer().StartedChecker()),
	); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
