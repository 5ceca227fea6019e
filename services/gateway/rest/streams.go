package rest

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
)

// stream returns what serves a subresource that is a stream of bytes, or nil for any other path.
func (c *call) stream() func() error {
	switch c.target.Subresource {
	case "log":
		return func() error { return c.toPod("get", c.Streams.Logs) }
	case "exec":
		// A WebSocket opens with GET, and runs a command all the same.
		return func() error { return c.toPod("create", c.Streams.Exec) }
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
	if _, err := c.catchUp(""); err != nil {
		return err
	}
	object, err := c.stored()
	if err != nil {
		return err
	}
	pod, _ := object.(*corev1.Pod)
	ctx, cancel := c.lasting(c.r)
	defer cancel()
	return serve(c.w, c.r.WithContext(ctx), pod)
}
