package pods

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/recipe"
)

const (
	firstTokenRetry = 100 * time.Millisecond
	lastTokenRetry  = 10 * time.Second
	// oldestToken is when a token is replaced, however long it would last.
	oldestToken = 24 * time.Hour
	// clockGlance is how late a token can be after the host has slept, which timers do not notice.
	clockGlance = 30 * time.Second
)

// askForTokens keeps the pod's tokens and certificates fresh from now on. A pod's volumes never change.
func (w *worker) askForTokens(ctx context.Context) {
	if w.tokens != nil {
		return
	}
	w.tokens = map[recipe.TokenFile]string{}
	ctx, w.dropTokens = context.WithCancel(ctx)
	for _, file := range recipe.TokenFiles(w.seen.Pod) {
		request := &wherryv1.IssueRequest{Namespace: w.id.Namespace, Pod: w.id.Name, PodUid: string(w.id.UID), Volume: file.Volume, Path: file.Path}
		r := renewal{
			issue: func() (credential, error) {
				issued, err := w.Gateway.Tokens().Issue(ctx, request, grpc.WaitForReady(true))
				return tokenOf(issued), err
			},
			deliver: func(token string) { w.post(ctx, func() { w.tokens[file], w.remount = token, time.Now() }) },
			complain: func(err error) {
				w.publisher.tell("", corev1.EventTypeWarning, "FailedMount",
					fmt.Sprintf("MountVolume.SetUp failed for volume %q : failed to fetch token: %s", file.Volume, status.Convert(err).Message()))
			},
		}
		w.tasks.Go(func() { r.run(ctx) })
	}
	w.askForCertificates(ctx)
}

// credential is a token, or a key with its certificates.
type credential struct {
	text string
	// fresh is how soon it is to be replaced.
	fresh time.Duration
}

// tokenOf leaves a fifth of a token's life for its readers to notice the next.
func tokenOf(issued *wherryv1.IssueResponse) credential {
	return credential{issued.GetToken(), min(time.Duration(issued.GetLifetimeSeconds())*time.Second/5*4, oldestToken)}
}

// renewal keeps one credential fresh.
type renewal struct {
	issue    func() (credential, error)
	deliver  func(text string)
	complain func(error)
}

func (r renewal) run(ctx context.Context) {
	for retry := firstTokenRetry; ctx.Err() == nil; {
		issued, err := r.issue()
		if err != nil {
			// The first failure is often a pod that has just gone, or an account that is just coming.
			if retry > firstTokenRetry && ctx.Err() == nil {
				r.complain(err)
			}
			service.Pause(ctx, retry)
			retry = min(2*retry, lastTokenRetry)
			continue
		}
		r.deliver(issued.text)
		retry = firstTokenRetry
		due := time.Now().Round(0).Add(issued.fresh)
		for time.Now().Before(due) && ctx.Err() == nil {
			service.Pause(ctx, min(time.Until(due), clockGlance))
		}
	}
}
