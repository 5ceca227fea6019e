package streams_test

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

func (g *gateway) get(path string) (int, string) {
	response := must(g.https.Client().Get(g.https.URL + path))
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func TestRefusals(t *testing.T) {
	unscheduled := func(pod *corev1.Pod) { pod.Spec.NodeName = "" }
	unreported := func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{} }
	two := func(pod *corev1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "side"})
	}
	pulling := func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}
	}
	for _, c := range []struct {
		path string
		edit func(*corev1.Pod)
		code int
		says string
	}{
		{"/log", unscheduled, 204, ""},
		{"/log", unreported, 400, "is waiting to start: ContainerCreating"},
		{"/log", pulling, 400, "trying and failing to pull image"},
		{"/log", two, 400, "choose one of: [app side]"},
		{"/log", nil, 500, "node node-1 is not connected"},
		{"/log?container=db", nil, 400, "container db is not valid for pod web"},
		{"/log?previous=true", nil, 400, "previous terminated container"},
		{"/log?tailLines=ten", nil, 400, "tailLines must be a whole number"},
		{"/log?sinceTime=noon", nil, 400, "sinceTime must be a time"},
		{"/log?tailLines=-1", nil, 422, `"field":"tailLines"`},
		{"/log?limitBytes=0", nil, 422, `"field":"limitBytes"`},
		{"/log?sinceSeconds=1&sinceTime=2026-01-02T03:04:05Z", nil, 422, "at most one of"},
		{"/exec?stdout=1", nil, 400, "at least one command"},
		{"/exec?command=%ff&stdout=1", nil, 400, "not valid UTF-8"},
		{"/exec?command=ls&stdout=false", nil, 400, "at least 1 of stdin, stdout, stderr"},
		{"/exec?command=ls&stdout=1", unscheduled, 400, "does not have a host assigned"},
		{"/exec?command=ls&stdout=1", pulling, 500, "container not found"},
		{"/exec?command=ls&stdout=1", nil, 500, "node node-1 is not connected"},
	} {
		pod := runningPod()
		if c.edit != nil {
			c.edit(pod)
		}
		if code, body := newGateway(t, pod).get(c.path); code != c.code || !strings.Contains(body, c.says) {
			t.Errorf("%s: got %d %s, want %d with %q", c.path, code, body, c.code, c.says)
		}
	}
}

func TestLogOptionsReachTheAgentAndLimitBytesEndsAFollow(t *testing.T) {
	g := newGateway(t, runningPod())
	ended := g.agent(func(a answer) {
		want := &wherryv1.Logs{Follow: true, Timestamps: true, TailLines: new(int64(0)), Since: timestamppb.New(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC))}
		if !proto.Equal(a.call.GetLogs(), want) || a.call.GetPodUid() != "uid-1" || a.call.GetContainer() != "app" {
			t.Errorf("call = %v", a.call)
		}
		a.start()
		a.stdout([]byte("out\n"))
		a.stderr([]byte("error\n"))
	})
	if _, body := g.get("/log?follow=true&timestamps=1&tailLines=0&sinceTime=2026-01-02T03:04:05Z&limitBytes=7"); body != "out\nerr" {
		t.Errorf("log = %q", body)
	}
	<-ended
}

func TestAFollowDeliversAtOnceAndEndsWithItsReader(t *testing.T) {
	g := newGateway(t, runningPod())
	ended := g.agent(func(a answer) {
		a.start()
		a.stdout([]byte("first\n"))
	})
	response := must(g.https.Client().Get(g.https.URL + "/log?follow=true"))
	if line := must(bufio.NewReader(response.Body).ReadString('\n')); line != "first\n" {
		t.Errorf("line = %q", line)
	}
	_ = response.Body.Close()
	<-ended
}

func TestTheAgentsRefusalIsAStatus(t *testing.T) {
	g := newGateway(t, runningPod())
	g.agent(func(a answer) { a.finish(0, "the container is gone") })
	if code, body := g.get("/log"); code != http.StatusBadRequest || !strings.Contains(body, "the container is gone") {
		t.Errorf("got %d %s", code, body)
	}
}

func TestALogThatBreaksOffIsNotTakenForWhole(t *testing.T) {
	g := newGateway(t, runningPod())
	g.agent(func(a answer) {
		a.start()
		a.stdout([]byte("half"))
		a.finish(0, "the engine went away")
	})
	response := must(g.https.Client().Get(g.https.URL + "/log"))
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); string(body) != "half" || err == nil {
		t.Errorf("read %q, error %v", body, err)
	}
}
