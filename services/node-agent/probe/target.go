// Package probe runs a container's probes and lifecycle hooks.
package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/service"
)

const (
	// Applications keep probes out of their access logs by this name.
	userAgent = "kube-probe/1.37"
	// maxOutput is how much of a command's output an Event quotes.
	maxOutput    = 1024
	maxRedirects = 10
)

var web = &http.Client{
	// A pod's certificate never names its address, so Kubernetes does not check it either.
	Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Hostname() != via[0].URL.Hostname() {
			return http.ErrUseLastResponse
		}
		if len(via) >= maxRedirects {
			return fmt.Errorf("stopped after %d redirects", maxRedirects)
		}
		return nil
	},
}

// Target is a running container.
type Target struct {
	Container corev1.Container
	Address   string
	// Run runs a command in it, and returns the exit code.
	Run func(ctx context.Context, command []string, output io.Writer) (int, error)
}

// Check runs a probe once, and returns why it failed.
func (t Target) Check(ctx context.Context, probe *corev1.Probe) error {
	timeout := seconds(max(probe.TimeoutSeconds, 1))
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch {
	case probe.Exec != nil:
		err := t.exec(ctx, t.expand(probe.Exec.Command))
		if errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("command timed out: %q timed out after %s", strings.Join(probe.Exec.Command, " "), timeout)
		}
		return err
	case probe.HTTPGet != nil:
		code, err := t.get(ctx, probe.HTTPGet)
		if err == nil && (code < http.StatusOK || code >= http.StatusBadRequest) {
			return fmt.Errorf("HTTP probe failed with statuscode: %d", code)
		}
		return err
	case probe.TCPSocket != nil:
		return t.dial(ctx, probe.TCPSocket)
	case probe.GRPC != nil:
		return t.askHealth(ctx, probe.GRPC)
	}
	return errors.New("the probe has no handler")
}

// Hook runs a lifecycle hook. Any answer to an HTTP request counts as success.
func (t Target) Hook(ctx context.Context, hook *corev1.LifecycleHandler) error {
	switch {
	case hook.Exec != nil:
		return t.exec(ctx, hook.Exec.Command)
	case hook.HTTPGet != nil:
		_, err := t.get(ctx, hook.HTTPGet)
		return err
	case hook.Sleep != nil:
		service.Pause(ctx, time.Duration(hook.Sleep.Seconds)*time.Second)
		return ctx.Err()
	}
	return errors.New("a hook must be exec, httpGet or sleep")
}

func (t Target) exec(ctx context.Context, command []string) error {
	var output head
	code, err := t.Run(ctx, command, &output)
	if err != nil || code == 0 {
		return err
	}
	if text := strings.TrimSpace(strings.ToValidUTF8(string(output), "?")); text != "" {
		return errors.New(text)
	}
	return fmt.Errorf("command %q exited with %d", strings.Join(command, " "), code)
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(more []byte) (int, error) {
	*h = append(*h, more[:min(len(more), maxOutput-len(*h))]...)
	return len(more), nil
}

func (t Target) get(ctx context.Context, action *corev1.HTTPGetAction) (int, error) {
	address, err := t.hostPort(action.Host, action.Port)
	if err != nil {
		return 0, err
	}
	target, err := url.Parse(action.Path)
	if err != nil {
		target = &url.URL{Path: action.Path}
	}
	target.Scheme, target.Host = strings.ToLower(string(action.Scheme)), address
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return 0, err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	for name, value := range map[string]string{"User-Agent": userAgent, "Accept": "*/*"} {
		if request.Header[name] == nil {
			request.Header.Set(name, value)
		}
	}
	request.Host = request.Header.Get("Host")
	response, err := web.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	// Closing with a short answer unread would reset the connection, and fill the server's log.
	_, _ = io.CopyN(io.Discard, response.Body, 10<<10)
	return response.StatusCode, nil
}

func (t Target) dial(ctx context.Context, action *corev1.TCPSocketAction) error {
	address, err := t.hostPort(action.Host, action.Port)
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

func (t Target) askHealth(ctx context.Context, action *corev1.GRPCAction) error {
	conn, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(t.Address, strconv.Itoa(int(action.Port))),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithUserAgent(userAgent))
	if err != nil {
		return err
	}
	defer conn.Close()
	answer, err := healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{Service: ptr.Deref(action.Service, "")})
	if err == nil && answer.GetStatus() != healthv1.HealthCheckResponse_SERVING {
		return fmt.Errorf("service unhealthy (responded with %q)", answer.GetStatus())
	}
	return err
}

func (t Target) hostPort(host string, port intstr.IntOrString) (string, error) {
	if host == "" {
		host = t.Address
	}
	number := port.IntValue()
	for _, declared := range t.Container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			number = int(declared.ContainerPort)
		}
	}
	if number == 0 {
		return "", fmt.Errorf("container %s has no port named %q", t.Container.Name, port.StrVal)
	}
	return net.JoinHostPort(host, strconv.Itoa(number)), nil
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
