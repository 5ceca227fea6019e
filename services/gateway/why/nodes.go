package why

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/progress"
	"wherry.dev/wherry/services/gateway/why/rules"
)

const (
	agentPatience = 10 * time.Second
	// sample is how many of an owner's pods in one state have their sockets read. The rest are taken to be alike.
	sample = 3
	// A diagnosis quotes the logs of mostLogs problems, with logLines lines of at most logWidth characters.
	mostLogs, logLines, logWidth = 20, 10, 400
)

// likeness is what pods have in common that may stand for each other.
type likeness struct {
	owner types.UID
	ready bool
}

func likenessOf(pod *corev1.Pod) likeness {
	if len(pod.OwnerReferences) == 0 {
		return likeness{owner: pod.UID}
	}
	return likeness{pod.OwnerReferences[0].UID, progress.PodReady(pod)}
}

// inspect adds what only the nodes know.
func (q *inquiry) inspect() {
	questions, samples := q.questions()
	nodes := slices.Sorted(maps.Keys(questions))
	answers, failures := make([]*wherryv1.Inspection, len(nodes)), make([]error, len(nodes))
	ctx, cancel := context.WithTimeout(q.ctx, agentPatience)
	defer cancel()
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() { answers[i], failures[i] = q.Agents.Inspect(ctx, node, questions[node]) })
	}
	calls.Wait()

	sockets, builds := map[types.UID][]rules.Socket{}, map[string]map[string][]string{}
	for i, node := range nodes {
		if failures[i] != nil {
			note(&q.unknown, "The agent of %s does not answer, so there is no telling whether its pods still run, and what they listen on.", node)
		}
		builds[node] = map[string][]string{}
		for _, image := range answers[i].GetImages() {
			builds[node][image.GetImage()] = image.GetIds()
		}
		for _, pod := range answers[i].GetPods() {
			sockets[types.UID(pod.GetPodUid())] = socketsOf(pod)
		}
	}
	for _, e := range q.evidence {
		e.Builds = builds
		for _, pod := range rules.Judged[*corev1.Pod](e) {
			own, known := sockets[pod.UID]
			if like := samples[likenessOf(pod)]; !known && len(like) >= sample && !slices.Contains(like, pod.UID) {
				own, known = sockets[like[0]]
			}
			if known {
				e.Sockets[pod.UID] = own
			}
		}
	}
}

// questions returns what to ask each node, and which pods are asked about.
func (q *inquiry) questions() (map[string]*wherryv1.Inspect, map[likeness][]types.UID) {
	questions, samples := map[string]*wherryv1.Inspect{}, map[likeness][]types.UID{}
	for _, e := range q.evidence {
		services := rules.Judged[*corev1.Service](e)
		for _, pod := range rules.Judged[*corev1.Pod](e) {
			if pod.DeletionTimestamp != nil || e.Superseded[pod.UID] || !e.OnLiveNode(pod) {
				continue
			}
			asked := questions[pod.Spec.NodeName]
			if asked == nil {
				asked = &wherryv1.Inspect{}
			}
			// An apply vouches for the ports of every pod that no probe does.
			vouched := !q.Applied.IsZero() && q.noteUnprobed(e, pod)
			if like := likenessOf(pod); rules.WantsSockets(pod, services) && (vouched || len(samples[like]) < sample) {
				asked.PodUids, samples[like] = append(asked.PodUids, string(pod.UID)), append(samples[like], pod.UID)
			}
			for _, image := range e.WantsBuilds(pod) {
				if !slices.Contains(asked.GetImages(), image) {
					asked.Images = append(asked.Images, image)
				}
			}
			if len(asked.GetPodUids())+len(asked.GetImages()) > 0 {
				questions[pod.Spec.NodeName] = asked
			}
		}
	}
	return questions, samples
}

func (q *inquiry) noteUnprobed(e *rules.Evidence, pod *corev1.Pod) bool {
	notes := e.Unchecked(pod)
	for _, text := range notes {
		note(&q.unchecked, "%s", text)
	}
	return len(notes) > 0
}

func socketsOf(pod *wherryv1.PodSockets) (sockets []rules.Socket) {
	for _, s := range pod.GetSockets() {
		if address, err := netip.ParseAddr(s.GetAddress()); err == nil {
			sockets = append(sockets, rules.Socket{Protocol: corev1.Protocol(s.GetProtocol()), AddrPort: netip.AddrPortFrom(address, uint16(s.GetPort()))})
		}
	}
	return sockets
}

// quoteLogs adds the last lines of a log to the cases that call for them.
func (q *inquiry) quoteLogs(cases []rules.Case) {
	ctx, cancel := context.WithTimeout(q.ctx, agentPatience)
	defer cancel()
	var calls sync.WaitGroup
	quoted := 0
	for i := range cases {
		c := &cases[i]
		run := c.Log
		if run == nil || quoted == mostLogs {
			continue
		}
		if !q.may(auth.Action{Verb: "get", GroupResource: kinds.Pod.GroupResource(), Subresource: "log", Namespace: run.Pod.Namespace, Name: run.Pod.Name}) {
			note(&q.unchecked, "logs, which you may not read.")
			continue
		}
		concealer := q.concealer(run.Pod)
		quoted++
		calls.Go(func() {
			switch text, err := q.Agents.Tail(ctx, run.Pod, run.Container, run.Previous, logLines); {
			case err != nil:
				c.Message += " Its log could not be read."
			case strings.TrimSpace(text) == "":
				c.Message += " Its log is empty."
			default:
				c.Message += " Its log ends:"
				c.Quote = append(c.Quote, shorten(concealer.Replace(text))...)
			}
		})
	}
	calls.Wait()
}

func shorten(log string) []string {
	lines := strings.Split(strings.TrimRight(log, "\n"), "\n")
	for i, line := range lines {
		if cut := fmt.Sprintf("%.*s", logWidth, line); cut != line {
			lines[i] = cut + "…"
		}
	}
	return lines[max(0, len(lines)-logLines):]
}
