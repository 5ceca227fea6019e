package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// side names a script in scripts/sides, which takes four commands: prepare does what is not timed,
// start starts a cluster with no data, describe says where it is, and remove leaves nothing of it.
type side string

const (
	wherry side = "wherry"
	peer   side = "kubernetes"
	kine   side = "kine"
)

func (s side) do(ctx context.Context, command string) (string, error) {
	script := exec.CommandContext(ctx, filepath.Join("scripts", "sides", string(s)), command)
	script.Stderr = os.Stderr
	out, err := script.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", script, err)
	}
	return string(out), nil
}

// cluster is a side that is running.
type cluster struct {
	side
	layout
	// Interface sets scenarios up and checks their results. What is timed goes by a client.
	kubernetes.Interface
	config *rest.Config
	record func(row, float64)
}

// layout is what describe prints.
type layout struct {
	credentials string
	// api and network are processes in the network namespaces of the API server and of the node.
	api, network int
	processes    []process
}

func (s side) describe(ctx context.Context) (l layout, err error) {
	out, err := s.do(ctx, "describe")
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		number, name, _ := strings.Cut(value, " ")
		pid, bad := strconv.Atoi(number)
		switch {
		case key == "credentials":
			l.credentials = value
		case bad != nil:
			return l, fmt.Errorf("%s describes itself with the line %q", s, line)
		case key == "api":
			l.api = pid
		case key == "network":
			l.network = pid
		default:
			l.processes = append(l.processes, process{part(key), name, pid})
		}
	}
	return l, err
}

// with starts a cluster, uses it and removes it.
func (s side) with(ctx context.Context, record func(row, float64), use func(*cluster) error) (err error) {
	defer func() {
		_, left := s.do(context.WithoutCancel(ctx), "remove")
		err = errors.Join(err, left)
	}()
	if _, err := s.do(ctx, "prepare"); err != nil {
		return err
	}
	c := &cluster{side: s, record: record}
	if err := c.start(ctx); err != nil {
		return fmt.Errorf("starting %s: %w", s, err)
	}
	if err := c.stepDown(ctx); err != nil {
		return fmt.Errorf("making an account in %s: %w", s, err)
	}
	return use(c)
}

func (c *cluster) start(ctx context.Context) (err error) {
	began := time.Now()
	if _, err := c.do(ctx, "start"); err != nil {
		return err
	}
	if c.layout, err = c.describe(ctx); err != nil {
		return err
	}
	token, err := os.ReadFile(filepath.Join(c.credentials, "token"))
	if err != nil {
		return err
	}
	if err := c.connect(strings.TrimSpace(string(token))); err != nil || c.side == kine {
		return err
	}
	err = until(ctx, "the node is Ready", func() error {
		node, err := c.CoreV1().Nodes().Get(ctx, "node-1", metav1.GetOptions{})
		if err != nil {
			return err
		}
		return unless(isReady(node), "its conditions are %v", node.Status.Conditions)
	})
	if err == nil {
		c.record(startRow, time.Since(began).Seconds())
	}
	return err
}

// connect reaches either side over the loopback of its own network namespace, so neither has a longer way.
func (c *cluster) connect(token string) (err error) {
	c.config = &rest.Config{
		Host: "https://127.0.0.1:6443", BearerToken: token, Dial: dialerIn(c.api), QPS: -1, DisableCompression: true,
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(c.credentials, "ca.crt")},
		ContentConfig:   rest.ContentConfig{ContentType: "application/vnd.kubernetes.protobuf"},
		WarningHandler:  rest.NoWarnings{},
	}
	c.Interface, err = kubernetes.NewForConfig(c.config)
	return err
}

// namespace makes a namespace, and waits for the account that pods need.
func (c *cluster) namespace(ctx context.Context, name string) error {
	_, err := c.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err != nil || c.side == kine {
		return err
	}
	return until(ctx, "the namespace has its default account and CA", func() error {
		_, account := c.CoreV1().ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
		_, ca := c.CoreV1().ConfigMaps(name).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
		return errors.Join(account, ca)
	})
}
