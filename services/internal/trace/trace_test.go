package trace

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"wherry.dev/wherry/services/internal/terminal"
)

// rollout is a Service and then a Deployment, whose last pod is the slowest. A pod that fails is added.
func rollout(pods int) Trace {
	var t Trace
	add := func(parent string, ms int, critical bool, verb Verb, object, owner, node, summary string) string {
		id := fmt.Sprint(len(t.Steps))
		t.Steps = append(t.Steps, Step{
			ID: id, Parent: parent, Revision: 42, Time: time.Unix(1e9, int64(ms)*1e6), Critical: critical,
			Actor: "system:node:" + node, Verb: verb, Object: object, Owner: owner, Node: node, Summary: summary, Minor: verb == Status,
		})
		return id
	}
	root := add("", 0, true, Admitted, "deployment/web", "", "a", "admitted")
	add(root, 0, false, Stored, "service/web", "", "a", "stored")
	stored := add(root, 0, true, Stored, "deployment/web", "", "a", "stored")
	counted := add(stored, 1, true, Status, "deployment/web", "", "a", "counted")
	for i := range pods {
		pod, node, last := fmt.Sprint("pod/web-", i), []string{"a", "b"}[i%2], i == pods-1
		created := add(counted, 10, last, Created, pod, "deployment/web", node, "created")
		ready := add(created, 1000+10*i, last, Ready, pod, "deployment/web", node, "ready")
		listed := add(ready, 1005+10*i, last, Endpoint, "endpointslice/web", "service/web", "a", fmt.Sprint("endpoint ", i))
		add(listed, 1009+10*i, last, Live, "endpointslice/web", "service/web", "b", "rules live on b")
	}
	bad := add(counted, 10, false, Created, "pod/bad", "deployment/web", "a", "created")
	add(bad, 20, false, Warning, "pod/bad", "", "a", "Failed: once")
	add(bad, 30, false, Warning, "pod/bad", "", "a", "Failed: \x1b[2J\nagain")
	return t
}

func TestTheTextFoldsWhatIsAlikeAndKeepsWhatIsNot(t *testing.T) {
	_, got, _ := strings.Cut(rollout(100).Text(terminal.Palette{}), "\n")
	want := `
*     0ms  a  admitted
*     0ms  a  ├─ deployment/web stored
     10ms  a  │  ├─ 100 pods created, ready (50 on a, 50 on b), such as
*    10ms  b  │  │  └─ pod/web-99 created
*   1.99s  b  │  │     └─ ready
     10ms  a  │  └─ pod/bad created
     30ms  a  │     └─ Failed: \x1b[2J\nagain (after 1 more like it)
      0ms  a  └─ service/web stored
    1.00s  a     └─ endpointslice/web endpoint 0
*   2.00s  a        ├─ endpoint 99 (after 98 more like it)
*   2.00s  b        └─ rules live on b

* The critical path took 2.00s. Its longest wait, 1.98s, was for pod/web-99 to become ready.
`
	if got != want {
		t.Errorf("got%swant%s", got, want)
	}
	if few := rollout(3).Text(terminal.Palette{}); strings.Count(few, "─ pod/web-") != 3 {
		t.Errorf("three pods should each be shown:\n%s", few)
	}
}

func TestTheTickerGivesOneLineToLikePods(t *testing.T) {
	steps := rollout(5).Steps
	var ticker Ticker
	got := ticker.Lines(steps[:3]) + ticker.Lines(steps[3:]) + ticker.Lines(steps[len(steps)-1:])
	for phrase, want := range map[string]int{"6 pods created": 1, "5 pods ready": 1, "pod/web-": 0, "pod/bad Failed": 2, "counted": 0, "\x1b": 0} {
		if n := strings.Count(got, phrase); n != want {
			t.Errorf("%q is there %d times, want %d:\n%s", phrase, n, want, got)
		}
	}
}

func TestSpansHaveOTLPsFormAndTheTracesShape(t *testing.T) {
	data, err := json.Marshal(rollout(2).OTLP())
	if err != nil {
		t.Fatal(err)
	}
	var export struct {
		ResourceSpans []struct {
			ScopeSpans []struct {
				Spans []struct{ TraceID, SpanID, ParentSpanID, StartTimeUnixNano, EndTimeUnixNano string }
			}
		}
	}
	if err := json.Unmarshal(data, &export); err != nil {
		t.Fatal(err)
	}
	spans, seen := export.ResourceSpans[0].ScopeSpans[0].Spans, map[string]bool{}
	form := regexp.MustCompile(`^[0-9a-f]{32} [0-9a-f]{16} \d{19} \d{19}$`)
	for i, s := range spans {
		if !form.MatchString(strings.Join([]string{s.TraceID, s.SpanID, s.StartTimeUnixNano, s.EndTimeUnixNano}, " ")) || s.TraceID != spans[0].TraceID ||
			seen[s.SpanID] || seen[s.ParentSpanID] != (i > 0) || s.StartTimeUnixNano > s.EndTimeUnixNano || s.EndTimeUnixNano > spans[0].EndTimeUnixNano {
			t.Errorf("span %d is wrong: %+v", i, s)
		}
		seen[s.SpanID] = true
	}
	if len(spans) != len(rollout(2).Steps) {
		t.Errorf("got %d spans", len(spans))
	}
}

func TestAWaitIsPutDownToWhatTookTheTime(t *testing.T) {
	for verbs, want := range map[[2]Verb]string{
		{Bound, Pulled}:     "for the sandbox and volumes of pod/p to be set up",
		{Bound, Pulling}:    "for the sandbox and volumes of pod/p to be set up",
		{Pulling, Pulled}:   "for pod/p to pull its image",
		{Exited, Pulled}:    "for pod/p to get to its next container",
		{Pulled, Started}:   "for pod/p to start",
		{Created, Bound}:    "for pod/p to be bound",
		{Endpoint, Live}:    "for the rules to go live on node-1",
		{Ready, Unready}:    "before this step of pod/p: it happened",
		{Stored, Completed}: "for pod/p to complete",
	} {
		var two Trace
		for i, verb := range verbs {
			two.Steps = append(two.Steps, Step{Time: time.Unix(int64(i), 0), Verb: verb, Object: "pod/p", Node: "node-1", Summary: "it happened", Critical: true})
		}
		if got := two.timing(terminal.Palette{}); !strings.HasSuffix(got, "1.00s, was "+want+".") {
			t.Errorf("from %s to %s: got %q, want %q", verbs[0], verbs[1], got, want)
		}
	}
}
