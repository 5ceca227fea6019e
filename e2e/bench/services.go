package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// holdServices gives the proxy that many Services, and then moves one of them between two real pods.
func holdServices(ctx context.Context, c *cluster, services int) error {
	const moves = 500
	proxy := slices.DeleteFunc(c.only(nodePart), func(p process) bool { return p.name != "proxy" })
	if err := c.namespace(ctx, "services"); err != nil {
		return err
	}
	if _, err := c.deploy(ctx, "services", deployment("backend", 2), podIsReady); err != nil {
		return err
	}
	backends, err := c.CoreV1().Pods("services").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	empty, err := memory(proxy)
	if err != nil {
		return err
	}

	addresses, began := make([]string, services), time.Now()
	used, err := processorDuring(proxy, func() error {
		err := share(ctx, 16, services, func(ctx context.Context, _, i int) (err error) {
			addresses[i], err = c.expose(ctx, fmt.Sprint("service-", i), &backends.Items[0])
			return err
		})
		if err != nil {
			return err
		}
		return c.reach(ctx, addresses[services-1], &backends.Items[0])
	})
	if err != nil {
		return err
	}
	c.record(row{name: "Time for each Service to answer", unit: "ms"}, milliseconds(time.Since(began))/float64(services))
	c.record(row{name: "Proxy CPU for each Service", unit: "ms"}, 1000*used.total()/float64(services))
	if err := share(ctx, 4, services, func(ctx context.Context, _, i int) error { return c.reach(ctx, addresses[i], &backends.Items[0]) }); err != nil {
		return err
	}
	full, err := memory(proxy)
	if err != nil {
		return err
	}
	c.record(row{name: "Proxy memory for each Service", unit: "KiB"}, 1024*(full.total()-empty.total())/float64(services))

	var took []float64
	used, err = processorDuring(proxy, func() error {
		return share(ctx, 1, moves, func(ctx context.Context, _, i int) error {
			to, sent := &backends.Items[(i+1)%2], time.Now()
			if _, err := c.DiscoveryV1().EndpointSlices("services").Update(ctx, sliceOf("service-0", to), metav1.UpdateOptions{}); err != nil {
				return err
			}
			defer func() { took = append(took, milliseconds(time.Since(sent))) }()
			return c.reach(ctx, addresses[0], to)
		})
	})
	if err != nil {
		return err
	}
	c.record(row{name: "An endpoint's change, until traffic follows", unit: "ms"}, quantile(took, 0.5))
	c.record(row{name: "Proxy CPU for each change", unit: "ms"}, 1000*used.total()/moves)
	return nil
}

// expose returns the address of a new Service for a pod.
func (c *cluster) expose(ctx context.Context, name string, pod *corev1.Pod) (string, error) {
	service, err := c.CoreV1().Services(pod.Namespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	_, err = c.DiscoveryV1().EndpointSlices(pod.Namespace).Create(ctx, sliceOf(name, pod), metav1.CreateOptions{})
	return service.Spec.ClusterIP, err
}

func sliceOf(service string, pod *corev1.Pod) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: service, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
		AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Port: new(int32(8080))}},
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{pod.Status.PodIP}}},
	}
}

// reach asks at an address, with little pause, until a pod answers there.
func (c *cluster) reach(ctx context.Context, address string, pod *corev1.Pod) error {
	for {
		why := c.greet(ctx, address, pod.Name)
		if why == nil {
			return nil
		}
		if pause(ctx, time.Millisecond) != nil {
			return fmt.Errorf("%s never answered at %s: %w", pod.Name, address, why)
		}
	}
}
