package main

import (
	"context"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const finalizer = group + "/farewell"

type siteReconciler struct {
	client.Client
	events events.EventRecorder
}

func (r *siteReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var site Site
	if err := r.Get(ctx, request.NamespacedName, &site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if site.DeletionTimestamp != nil {
		return ctrl.Result{}, r.finalize(ctx, &site)
	}
	if controllerutil.AddFinalizer(&site, finalizer) {
		return ctrl.Result{}, r.Update(ctx, &site)
	}
	deployment, err := r.deploy(ctx, &site)
	if err != nil {
		return ctrl.Result{}, err
	}
	if err := r.expose(ctx, &site); err != nil {
		return ctrl.Result{}, err
	}

	before := client.MergeFrom(site.DeepCopyObject().(*Site))
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Starting", ObservedGeneration: site.Generation}
	if site.Status.Replicas = deployment.Status.ReadyReplicas; site.Status.Replicas == site.Spec.Replicas {
		ready.Status, ready.Reason = metav1.ConditionTrue, "Serving"
	}
	meta.SetStatusCondition(&site.Status.Conditions, ready)
	return ctrl.Result{}, r.Status().Patch(ctx, &site, before)
}

// deploy reads, changes and writes, as most operators do.
func (r *siteReconciler) deploy(ctx context.Context, site *Site) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	outcome, err := ctrl.CreateOrUpdate(ctx, r.Client, deployment, func() error {
		labels := map[string]string{"app": site.Name}
		deployment.Spec.Replicas, deployment.Spec.Selector = &site.Spec.Replicas, &metav1.LabelSelector{MatchLabels: labels}
		deployment.Spec.Template.Labels = labels
		// This drops the defaults, so each call writes. The server must see that nothing changes.
		deployment.Spec.Template.Spec.Containers = []corev1.Container{{
			Name: "app", Image: site.Spec.Image, ImagePullPolicy: corev1.PullNever, Command: []string{"specimen", "serve"},
		}}
		return ctrl.SetControllerReference(site, deployment, r.Scheme())
	})
	if outcome == controllerutil.OperationResultCreated {
		r.events.Eventf(site, deployment, corev1.EventTypeNormal, "Deployed", "Create", "Created the Deployment %s", deployment.Name)
	}
	return deployment, err
}

// expose applies on the server, as newer operators do.
func (r *siteReconciler) expose(ctx context.Context, site *Site) error {
	owner := metaapply.OwnerReference().WithAPIVersion(group + "/v1").WithKind("Site").WithName(site.Name).WithUID(site.UID).WithController(true)
	port := coreapply.ServicePort().WithPort(80).WithTargetPort(intstr.FromInt32(8080))
	service := coreapply.Service(site.Name, site.Namespace).WithOwnerReferences(owner).
		WithSpec(coreapply.ServiceSpec().WithSelector(map[string]string{"app": site.Name}).WithPorts(port))
	return r.Apply(ctx, service, client.FieldOwner("sites"), client.ForceOwnership)
}

// finalize leaves a note of which replica saw the Site go.
func (r *siteReconciler) finalize(ctx context.Context, site *Site) error {
	if !controllerutil.RemoveFinalizer(site, finalizer) {
		return nil
	}
	note := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name + "-farewell"}, Data: map[string]string{"by": os.Getenv("POD_NAME")},
	}
	if err := r.Create(ctx, note); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return r.Update(ctx, site)
}
