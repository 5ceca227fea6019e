package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"wherry.dev/wherry/e2e/cluster"
	"wherry.dev/wherry/e2e/faults/clients"
	"wherry.dev/wherry/e2e/faults/history"
)

// recording is clients at work in the stack's namespace.
type recording struct {
	*clients.Run
	stop context.CancelFunc
}

func (s stack) startClients(seed uint64) recording {
	connect, err := clients.Connector(s.Config, s.Namespace)
	s.Check(err)
	ctx, stop := context.WithCancel(s.t.Context())
	return recording{clients.Start(ctx, seed, connect), stop}
}

func (r recording) finish(ctx context.Context) history.History {
	defer time.AfterFunc(cluster.Patience, r.stop).Stop()
	ctx, cancel := context.WithTimeout(ctx, cluster.Patience)
	defer cancel()
	return r.Finish(ctx)
}

// judge ends a recording, and fails the test if it breaks a promise.
func (s stack) judge(r recording) (record history.History, summary string) {
	s.t.Helper()
	record = r.finish(s.t.Context())
	began := time.Now()
	verdict := history.Check(record)
	took := time.Since(began)
	for _, violation := range verdict.Violations[:min(20, len(verdict.Violations))] {
		s.t.Error(violation)
	}
	if len(verdict.Violations) > 0 {
		s.keep(record, verdict)
	}

	outcomes, events := map[history.Outcome]int{}, map[history.EventType]int{}
	written, watches := 0, 0
	for _, o := range record.Operations {
		if outcomes[o.Outcome]++; o.Outcome == history.Done && o.Verb.Writes() {
			written++
		}
	}
	for _, watcher := range record.Watchers {
		watches += len(watcher.Streams)
		for _, stream := range watcher.Streams {
			for _, event := range stream.Events {
				events[event.Type]++
			}
		}
	}
	if written == 0 || events[history.Bookmark] == 0 {
		s.t.Errorf("a history with %d writes and %d bookmarks proves nothing", written, events[history.Bookmark])
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d requests: %d acknowledged writes, %d conflicts, %d turned away, %d of unknown outcome (%d of them made)\n",
		len(record.Operations), written, outcomes[history.Conflict], outcomes[history.Unavailable], outcomes[history.Unknown], verdict.MadeUnknown)
	fmt.Fprintf(&text, "%d watches: %d events of %d changes, and %d bookmarks\n",
		watches, events[history.Added]+events[history.Modified]+events[history.Deleted], verdict.Changes, events[history.Bookmark])
	fmt.Fprintf(&text, "%d violations, checked in %s", len(verdict.Violations), rounded(took))
	return record, text.String()
}

// keep saves the evidence, because a seed repeats the faults but not their timing.
func (s stack) keep(record history.History, verdict history.Verdict) {
	dir := filepath.Join(".cache", "faults", s.Namespace)
	s.Check(os.MkdirAll(filepath.Join(checkout, dir), 0o750))
	encoded, err := json.Marshal(record)
	s.Check(err)
	logs := cluster.Try(s.t, s.command("compose", "logs", "--no-color", "--timestamps")).Output()
	for name, content := range map[string][]byte{"history.json": encoded, "linearization.html": verdict.Picture, "services.log": []byte(logs)} {
		if len(content) > 0 {
			s.Check(os.WriteFile(filepath.Join(checkout, dir, name), content, 0o600))
		}
	}
	s.t.Logf("The history and the services' logs are in %s.", dir)
}

// application is one that must go on serving, whatever happens to the control plane.
type application struct {
	stack
	pods []string
	stop func() error
}

func (s stack) deployApplication() application {
	port := s.FreePort()
	s.Deploy(cluster.Deployment("steady", 2), cluster.LoadBalancer("steady", port))
	return application{s, cluster.Names(s.AwaitReplicas("steady", 2)), s.KeepVisiting(port)}
}

func (a application) expectUndisturbed() {
	a.t.Helper()
	if err := a.stop(); err != nil {
		a.t.Errorf("a request to the application failed: %v", err)
	}
	for _, name := range a.pods {
		if pod := a.Pod(name); !cluster.IsReady(pod) || cluster.App(pod).RestartCount > 0 {
			a.t.Errorf("pod %s was disturbed: %s", name, &pod.Status)
		}
	}
}
