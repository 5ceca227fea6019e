package rest

import (
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/reach"
	"wherry.dev/wherry/services/gateway/streams"
)

// stream returns what serves a subresource that is a stream of bytes, or nil for any other path.
func (c *call) stream() func() error {
	switch c.target.Subresource {
	case "log":
		return func() error { return c.toPod("get", c.Streams.Logs) }
	case "exec":
		// A WebSocket opens with GET, and runs a command all the same.
		return func() error { return c.toPod("create", c.Streams.Exec) }
	case "attach":
		return func() error { return c.toPod("create", c.Streams.Attach) }
	case "portforward":
		return func() error { return c.toPod("create", c.Streams.PortForward) }
	case "proxy":
		return c.proxy
	}
	return nil
}

func (c *call) toPod(verb string, serve func(http.ResponseWriter, *http.Request, *corev1.Pod) error) error {
	if c.r.Method != http.MethodGet && (c.r.Method != http.MethodPost || verb == "get") {
		return wrongMethod(c.r)
	}
	if err := c.authorize(verb); err != nil {
		return err
	}
	return c.toStored(func(r *http.Request, object kinds.Object) error {
		if options := streams.Options(c.target.Subresource, c.query); options != nil {
			if err := c.admit(pipeline.Connecting(c.target, options), false); err != nil {
				return err
			}
		}
		pod, _ := object.(*corev1.Pod)
		return serve(c.w, r, pod)
	})
}

func (c *call) toStored(serve func(*http.Request, kinds.Object) error) error {
	if _, err := c.catchUp(""); err != nil {
		return err
	}
	object, err := c.stored()
	if err != nil {
		return err
	}
	ctx, cancel := c.lasting(c.r)
	defer cancel()
	return serve(c.r.WithContext(ctx), object)
}

// proxy serves .../[SCHEME:]NAME[:PORT]/proxy/PATH. As in Kubernetes, a role names all three parts.
func (c *call) proxy() error {
	if err := c.authorize(auth.VerbOf(c.r)); err != nil {
		return err
	}
	whole := c.target.Name
	scheme, name, port, valid := utilnet.SplitSchemeNamePort(whole)
	if !valid {
		return apierrors.NewBadRequest(fmt.Sprintf("%q must be NAME, NAME:PORT, http:NAME:PORT or https:NAME:PORT", whole))
	}
	c.target.Name = name
	own := "/" + c.place.Resource + "/" + whole + "/proxy"
	if c.place.Namespace != "" {
		own = "/namespaces/" + c.place.Namespace + own
	}
	visit := reach.Visit{Scheme: scheme, Port: port, Prefix: "/api/v1" + own}
	if !strings.HasPrefix(c.r.URL.Path, visit.Prefix) {
		return errNoSuchPath
	}
	return c.toStored(func(r *http.Request, object kinds.Object) error {
		path := strings.TrimPrefix(c.r.URL.Path, visit.Prefix)
		options := map[*kinds.Kind]runtime.Object{
			kinds.Pod: &corev1.PodProxyOptions{Path: path}, kinds.Service: &corev1.ServiceProxyOptions{Path: path}, kinds.Node: &corev1.NodeProxyOptions{Path: path},
		}
		if err := c.admit(pipeline.Connecting(c.target, options[c.target.Kind]), false); err != nil {
			return err
		}
		switch object := object.(type) {
		case *corev1.Pod:
			return c.Dialer.ProxyPod(c.w, r, object, visit)
		case *corev1.Service:
			return c.Dialer.ProxyService(c.w, r, object, visit)
		}
		return failure(http.StatusNotFound, metav1.StatusReasonNotFound, fmt.Sprintf(
			"node %s has no kubelet, and serves nothing over HTTP; use the log, exec and proxy subresources of its pods", name))
	})
}
