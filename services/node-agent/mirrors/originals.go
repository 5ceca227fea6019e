package mirrors

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/engine"
)

// A mirror is matched with its original by namespace and name, which is what the right to read it
// was checked against. What it says of itself leads to no other container.

// ServiceOf returns the service that a mirror shows.
func (k *Keeper) ServiceOf(pod *corev1.Pod) (docker.Service, bool) {
	l, found := k.services()[pod.Name]
	return l.Service, found && pod.Namespace == metav1.NamespaceSystem && string(mirror.RunsAs(pod)) == l.ID
}

// StaticOf returns the UID of the static pod that a mirror shows.
func (k *Keeper) StaticOf(pod *corev1.Pod) (types.UID, bool) {
	uid := mirror.RunsAs(pod)
	return uid, slices.ContainsFunc(k.Static(), func(static *corev1.Pod) bool {
		return static.Namespace == pod.Namespace && static.Name == pod.Name && static.UID == uid
	})
}

// Engine is the driver as the API sees it: containers count for their mirrors, if they have one.
type Engine struct {
	*docker.Driver
	Mirrors *Keeper
}

// Running returns the pods' and the services' containers.
func (e Engine) Running(ctx context.Context) ([]engine.Occupant, error) {
	running, err := e.Driver.Running(ctx)
	var pods []*corev1.Pod
	e.Mirrors.View.Read(func(s *cache.State) { pods = mirrorPods.Lookup(s, "") })
	for _, pod := range pods {
		if s, is := e.Mirrors.ServiceOf(pod); is && s.Running {
			running = append(running, engine.Occupant{ID: s.ID, Name: components[s.Role], Pod: pod.UID})
		} else if uid, is := e.Mirrors.StaticOf(pod); is {
			for i := range running {
				if running[i].Pod == uid {
					running[i].Pod = pod.UID
				}
			}
		}
	}
	return running, err
}
