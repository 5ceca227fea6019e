package faults

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/e2e/cluster"
	"wherry.dev/wherry/e2e/faults/history"
)

func TestOutageOfTheOnlyGateway(t *testing.T) {
	s := newStack(t)
	if s.replicated() {
		t.Skip("this cluster has replicas")
	}
	only := s.containers(gateway)[0]
	run := s.startClients(1)
	var restarts []time.Duration
	for range 5 {
		s.during(fault{kind: kind{kill, gateway}}, func() { time.Sleep(time.Second) })
		started, err := time.Parse(time.RFC3339Nano, s.inspect(only, "{{.State.StartedAt}}"))
		s.Check(err)
		restarts = append(restarts, run.Elapsed()-time.Since(started))
		s.awaitReconciliation()
	}
	record, summary := s.judge(run)
	var waits []time.Duration
	for _, restart := range restarts {
		waits = append(waits, rounded(firstWriteAfter(record, restart)))
	}
	t.Logf("writes resumed after the gateway's start in %v\n%s", waits, summary)
}

func TestOutageOfEachReplica(t *testing.T) {
	s := newStack(t)
	if !s.replicated() {
		t.Skip("this cluster has no replicas")
	}
	run := s.startClients(1)
	type loss struct {
		container        string
		at, until, chain time.Duration
	}
	var losses []loss
	for _, victim := range []string{gateway, controller, scheduler, nats} {
		for i, container := range s.leaderFirst(s.containers(victim)) {
			l := loss{container: strings.TrimPrefix(container, s.project+"-"), at: run.Elapsed()}
			func() {
				s.docker("kill", container)
				defer s.docker("start", container)
				l.chain = s.awaitReconciliation()
				if l.until = run.Elapsed(); victim == gateway {
					s.expectPodsReached(fmt.Sprint("visitor-", i))
				}
			}()
			losses = append(losses, l)
			s.Until(container+" is back at work", func() error {
				started := s.inspect(container, "{{.State.StartedAt}}")
				sign := map[string]string{gateway: "the cluster is usable", nats: "Server is ready", controller: "following the feed", scheduler: "following the feed"}
				return cluster.Has(cluster.Try(t, s.command("logs", "--since", started, container)).Output(), sign[victim])
			})
		}
	}
	s.expectPodsReached("visitor")
	record, summary := s.judge(run)
	for _, l := range losses {
		t.Logf("without %-13s the longest wait of a writer was %-7s and a ReplicaSet's pod was bound in %s",
			l.container, rounded(longestWait(record, l.at, l.until)), rounded(l.chain))
	}
	t.Log(summary)
}

// leaderFirst puts first whichever container holds a Lease, so that each leads when its turn comes.
func (s stack) leaderFirst(containers []string) []string {
	holders := s.Kubectl("get", "leases", "--namespace", "kube-system", "-o", "jsonpath={..holderIdentity}")
	if !strings.Contains(holders, s.inspect(containers[0], "{{.Config.Hostname}}")) {
		slices.Reverse(containers)
	}
	return containers
}

// awaitReconciliation returns how long it takes to get a pod made and bound, which needs a gateway,
// a controller and a scheduler.
func (s stack) awaitReconciliation() time.Duration {
	began, name := time.Now(), fmt.Sprint("probe-", time.Now().UnixNano())
	manifest := s.Fill(cluster.Workload("ReplicaSet", name, "replicas: 1"))
	s.Until("a pod is made and bound", func() error {
		ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Second)
		defer cancel()
		if err := s.CoreV1().RESTClient().Post().AbsPath("/apply").Param("namespace", s.Namespace).Body([]byte(manifest)).MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		pods, err := s.CoreV1().Pods(s.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=" + name})
		if err != nil {
			return err
		}
		return cluster.Unless(slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" }), "it is not")
	})
	took := time.Since(began)
	s.Kubectl("delete", "replicaset", name, "--wait=false")
	return took
}

// expectPodsReached uses all that goes through an agent, on each node and over new connections.
func (s stack) expectPodsReached(prefix string) {
	for _, node := range cluster.Nodes {
		name := prefix + "-" + node
		s.Run(cluster.Pod{Name: name, Spec: cluster.On(node), Container: "readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 30}"})
		for range 2 {
			s.Expect(s.Kubectl("logs", name), "serving as "+name)
			s.Expect(s.Exec(name, "echo", "here"), "here")
			s.Expect(s.Kubectl("get", "--raw", "/api/v1/namespaces/"+s.Namespace+"/pods/"+name+":8080/proxy/"), name)
		}
		s.AwaitOutput("top node "+node, "CPU")
		s.Until("the pod reaches the API", func() error {
			result := s.TryExec(name, "connect", "kubernetes.default:443")
			return cluster.Unless(result.Code == 0, "%s", result.Output())
		})
	}
}

func firstWriteAfter(record history.History, since time.Duration) time.Duration {
	first := time.Duration(math.MaxInt64)
	for _, o := range record.Operations {
		if o.Verb.Writes() && o.Outcome == history.Done && o.Returned > since {
			first = min(first, o.Returned)
		}
	}
	return first - since
}

// longestWait returns the longest that any one client went without an answer, around a stretch of time.
func longestWait(record history.History, from, until time.Duration) (longest time.Duration) {
	answered := map[int]time.Duration{}
	for _, o := range record.Operations {
		if o.Client == 0 || o.Outcome == history.Unknown || o.Outcome == history.Unavailable {
			continue
		}
		if last := answered[o.Client]; o.Returned > from && last < until {
			longest = max(longest, o.Returned-last)
		}
		answered[o.Client] = o.Returned
	}
	return longest
}
