package rules

import (
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"wherry.dev/wherry/services/internal/diagnosis"
	"wherry.dev/wherry/services/internal/terminal"
)

// Every scene is at 12:10:00.
var now = time.Date(2030, 1, 1, 12, 10, 0, 0, time.UTC)

const web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app}]}}},
	status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}}`

// pod is one of web's. A time is written as @MM:SS.
func pod(name, container, status string, ready bool) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: web}, creationTimestamp: @00:00},
		spec: {nodeName: one, restartPolicy: Always, containers: [{name: app, image: i, %s}]},
		status: {phase: Running, conditions: [{type: Ready, status: %q}], containerStatuses: [{name: app, image: i, ready: %t, %s}]}}`,
		name, container, map[bool]string{true: "True", false: "False"}[ready], ready, status)
}

func service(ports string) string {
	return `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: ClusterIP, selector: {app: web}, ports: [` + ports + `]}}`
}

func policy(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s}, spec: {%s}}`, name, spec)
}

// scene is evidence in which the Deployment, if there is one, owns every pod, and each pod listens at the addresses.
func scene(t *testing.T, listening []string, documents ...string) *Evidence {
	t.Helper()
	e := &Evidence{Now: now, Owners: map[types.UID][]Object{}, Sockets: map[types.UID][]Socket{}}
	e.Peers.Whole, e.Policies.Whole, e.Secrets.Whole = true, true, true
	var owners []Object
	for _, document := range documents {
		for before, after, found := strings.Cut(document, "@"); found; before, after, found = strings.Cut(document, "@") {
			document = before + `"2030-01-01T12:` + after[:5] + `Z"` + after[5:]
		}
		decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte("---\n"+document), nil, nil)
		if err != nil {
			t.Fatalf("%v in %s", err, document)
		}
		object, _ := decoded.(Object)
		object.SetUID(types.UID(Ref(object)))
		switch o := object.(type) {
		case *networkingv1.NetworkPolicy:
			e.Policies.Items = append(e.Policies.Items, o)
			continue
		case *corev1.Node:
			e.Nodes.Items, e.Nodes.Whole = append(e.Nodes.Items, o), true
			continue
		case *corev1.Pod:
			e.Owners[o.UID], e.Sockets[o.UID] = owners, nil
			e.Peers.Items = append(e.Peers.Items, Peer{Ref: Ref(o), Labels: o.Labels})
			for _, address := range listening {
				e.Sockets[o.UID] = append(e.Sockets[o.UID], Socket{corev1.ProtocolTCP, netip.MustParseAddrPort(address)})
			}
		case *corev1.Service:
			e.Asked = o.UID
		default:
			owners = []Object{o}
		}
		e.Objects = append(e.Objects, object)
	}
	return e
}

func TestRules(t *testing.T) {
	const (
		up       = "state: {running: {startedAt: @00:00}}"
		justUp   = "state: {running: {startedAt: @09:59}}"
		fell     = "lastState: {terminated: {exitCode: 1, startedAt: @09:56, finishedAt: @09:58}}"
		backOff  = "state: {waiting: {reason: CrashLoopBackOff}}, restartCount: 3, " + fell
		port     = "{port: 80, targetPort: 8080, protocol: TCP}"
		declared = "ports: [{containerPort: 9000, protocol: TCP}]"
	)
	pulling := func(answer string) string {
		return pod("a", "", fmt.Sprintf("state: {waiting: {reason: ErrImagePull, message: %q}}", answer), false)
	}
	open, healthy, denyAll := []string{"[::]:8080"}, pod("a", "", up, true), policy("deny", "policyTypes: [Ingress]")
	allow := func(rule string) string { return policy("allow", "policyTypes: [Ingress], ingress: ["+rule+"]") }
	client := strings.Replace(pod("client", "", up, true), "app: web", "app: client", 1)
	loopback := []string{"127.0.0.1:9000"}
	asking := func(resource string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: big}, spec: {containers: [{name: app, resources: {requests: {%s: 4}}}]},
			status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: "1 Insufficient %[1]s."}]}}`, resource)
	}
	node := func(cpu int, taint string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: n%d}, spec: {taints: [%s]}, status: {allocatable: {cpu: %[1]d}}}`, cpu, taint)
	}
	for name, c := range map[string]struct {
		documents, listening []string
		applying             bool
		// want has each case as REASON/OUTLOOK/OBJECTS.
		want string
	}{
		"all is well":                  {documents: []string{web, healthy, service(port)}, listening: open},
		"a crash long ago":             {documents: []string{pod("a", "", "state: {running: {startedAt: @05:00}}, restartCount: 5, "+fell, true)}},
		"between two crashes":          {documents: []string{pod("a", "", justUp+", restartCount: 5, "+fell, true)}, want: "CrashLoopBackOff/unsure/1"},
		"before the first restart":     {documents: []string{pod("a", "", "state: {terminated: {exitCode: 1, startedAt: @09:56, finishedAt: @09:58}}", false)}, want: "Restarted/underway/1"},
		"after the first crash":        {documents: []string{pod("a", "", justUp+", restartCount: 1, "+fell, true)}, want: "Restarted/underway/1"},
		"three pods crash alike":       {documents: []string{web, pod("a", "", backOff, false), pod("b", "", backOff, false), pod("c", "", backOff, false)}, want: "CrashLoopBackOff/stuck/3"},
		"a crash explains its Service": {documents: []string{web, pod("a", "", backOff, false), service(port)}, want: "CrashLoopBackOff/stuck/1"},
		"no rule knows":                {documents: []string{web, pod("a", "", "state: {waiting: {reason: Novel}}", false)}, want: "NotReady/unsure/1"},
		"nothing is known yet":         {documents: []string{strings.Replace(pod("a", "", "state: {waiting: {}}", false), "@00:00", "@09:58", 1)}, want: "Starting/underway/1"},

		"a missing tag":      {documents: []string{pulling("manifest for x:1 not found: manifest unknown")}, want: "ImageNotFound/hopeless/1"},
		"a private image":    {documents: []string{pulling("Head https://r/v2/x/manifests/1: no basic auth credentials")}, want: "ImageNotAuthorized/hopeless/1"},
		"Docker Hub's words": {documents: []string{pulling("pull access denied for x, repository does not exist or may require 'docker login'")}, want: "ImageNotFound/hopeless/1"},
		"no registry":        {documents: []string{pulling("dial tcp: lookup r: no such host")}, want: "ImagePullFailed/stuck/1"},
		"a rate limit":       {documents: []string{pulling("toomanyrequests: slow down")}, want: "ImagePullFailed/unsure/1"},

		"a login that is yet to come": {documents: []string{strings.Replace(pulling("unauthorized"), "nodeName", "imagePullSecrets: [{name: login}], nodeName", 1)}, want: "ImageNotAuthorized/stuck/1"},

		"larger than every node":        {documents: []string{asking("cpu"), node(2, ""), node(8, "{key: theirs, effect: NoSchedule}")}, want: "InsufficientCPU/hopeless/1"},
		"but for one that will be back": {documents: []string{asking("cpu"), node(2, ""), node(8, "{key: node.kubernetes.io/not-ready, effect: NoSchedule}")}, want: "InsufficientCPU/unsure/1"},
		"a resource that none has yet":  {documents: []string{asking("example.com/gpu"), node(2, "")}, want: "InsufficientResource/stuck/1"},
		"a DaemonSet for no node":       {documents: []string{node(2, ""), "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: d}, spec: {template: {spec: {nodeSelector: {a: b}}}}}"}, applying: true, want: "NoMatchingNode/tolerable/1"},

		"an image changed in place":        {documents: []string{strings.Replace(pod("a", "readinessProbe: {}", up, true), "image: i", "image: new", 1)}, applying: true, want: "Starting/underway/1"},
		"a lone server on loopback":        {documents: []string{pod("a", declared, up, true)}, listening: loopback, want: "BoundToLoopback/stuck/1"},
		"a sidecar on loopback":            {documents: []string{pod("a", declared+"}, {name: client", up, true)}, listening: loopback},
		"a Job's port":                     {documents: []string{"{apiVersion: batch/v1, kind: Job, metadata: {name: j}}", pod("a", declared, up, true)}, listening: loopback},
		"a declared port promises nothing": {documents: []string{pod("a", declared, up, true)}, listening: open},
		"except to an apply":               {documents: []string{pod("a", declared, up, true)}, listening: open, applying: true, want: "PortNotListening/unsure/1"},
		"an apply waits for a young pod":   {documents: []string{pod("a", "", justUp, true)}, applying: true, want: "Settling/underway/1"},
		"and again once its port is open":  {documents: []string{pod("a", declared, "state: {running: {startedAt: @09:30}}", true)}, listening: []string{"0.0.0.0:9000"}, applying: true, want: "Settling/underway/1"},
		"but not for a probed one":         {documents: []string{pod("a", "readinessProbe: {}", justUp, true)}, applying: true},
		"a port that is yet to open":       {documents: []string{pod("a", "", justUp, true), service(port)}, want: "Starting/underway/1"},
		"IPv6 loopback":                    {documents: []string{healthy, service(port)}, listening: []string{"[::1]:8080"}, want: "BoundToLoopback/stuck/1"},
		"loopback beside an open socket":   {documents: []string{healthy, service(port)}, listening: []string{"127.0.0.1:8080", "10.244.0.2:8080"}},
		"UDP where only TCP listens":       {documents: []string{healthy, service(strings.Replace(port, "TCP", "UDP", 1))}, listening: open, want: "TargetPortClosed/unsure/1"},

		"an allowance beside a denial": {documents: []string{healthy, client, service(port), denyAll, allow("{from: [{podSelector: {matchLabels: {app: client}}}]}")}, listening: open},
		"a range of ports":             {documents: []string{healthy, service(port), allow("{ports: [{port: 8000, endPort: 9000}]}")}, listening: open},
		"the Service's own port":       {documents: []string{healthy, service(port), allow("{ports: [{port: 80}]}")}, listening: open, want: "BlockedByNetworkPolicy/stuck/1"},
		"clients that do not exist":    {documents: []string{healthy, service(port), allow("{from: [{podSelector: {matchLabels: {app: client}}}]}")}, listening: open, want: "BlockedByNetworkPolicy/tolerable/1"},
		"clients that may not send":    {documents: []string{healthy, client, service(port), policy("mute", "policyTypes: [Egress]")}, listening: open, want: "BlockedByNetworkPolicy/tolerable/1"},
	} {
		e := scene(t, c.listening, c.documents...)
		if c.applying {
			e.Applied = now.Add(-time.Minute)
		}
		var got []string
		for _, found := range Judge(e) {
			got = append(got, fmt.Sprintf("%s/%s/%d", found.Reason, []string{"unsure", "underway", "tolerable", "stuck", "hopeless"}[found.Outlook], len(found.Objects)))
			if problem := found.Problem(); problem.Layer == "" || problem.Message == "" || problem.Fix == "" && found.Outlook != Underway {
				t.Errorf("%s: something is missing from %+v", name, problem)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnApplyWaitsForANodeToSayWhatListens(t *testing.T) {
	e := scene(t, nil, pod("a", "ports: [{containerPort: 9000, protocol: TCP}]", "state: {running: {startedAt: @00:00}}", true))
	e.Applied, e.Sockets = now.Add(-10*time.Second), nil
	if found := Judge(e); len(found) != 1 || found[0].Outlook != Underway || !strings.Contains(found[0].Message, "has not said") {
		t.Errorf("got %+v", found)
	}
}

func TestANameIsNoFlag(t *testing.T) {
	held := pod("a", "", `state: {waiting: {message: 'secret "x" not found'}}`, false)
	found := Judge(scene(t, nil, strings.Replace(held, "nodeName", "volumes: [{name: v, secret: {secretName: --server=elsewhere}}], nodeName", 1)))
	if len(found) != 1 || found[0].Reason != "MissingSecret" || len(found[0].Fix.Commands) > 0 {
		t.Errorf("got %+v", found)
	}
}

func TestOthersWordsStayQuoted(t *testing.T) {
	const hostile = "x\nrm -rf ~\x1b[2J"
	problem := Case{Objects: scene(t, nil, web).Objects, Finding: Finding{Message: hostile, Quote: []string{hostile}, Fix: advise(hostile)}}.Problem()
	text := diagnosis.Report{Problems: []diagnosis.Problem{problem}}.Text(terminal.Palette{})
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "rm") || strings.Contains(line, "\x1b") {
			t.Errorf("the line %q has got out of:\n%s", line, text)
		}
	}
}

func TestAWordReachesItsCommandWhole(t *testing.T) {
	for _, text := range []string{"plain", "", "two words", `it's "quoted"`, "$(echo no) `echo no` ; * ~"} {
		if got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+terminal.Word(text)).Output(); err != nil || string(got) != "["+text+"]" {
			t.Errorf("%q became %s: %v", text, got, err)
		}
	}
}
