package host

import (
	"context"
	"fmt"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"wherry.dev/wherry/e2e/cluster"
)

// browser is a tab of Chromium. The test fails if its page throws, or breaks its security policy.
type browser struct {
	*cluster.User
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T, u *cluster.User) browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("this test needs Chromium, which is Debian's package chromium")
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.WindowSize(1400, 900), chromedp.WSURLReadTimeout(cluster.Patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() { closeTab(); stop(); listening.Wait() })
	u.Check(chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("the page says: %s", message)
			} else if err == nil {
				t.Logf("the page says: %s", message)
			}
		}
	})
	return browser{u, t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, cluster.Patience)
	defer cancel()
	b.Check(chromedp.Do(ctx, steps...))
}

// await waits until the elements that a selector picks have all of some phrases between them.
func (b browser) await(selector string, phrases ...string) {
	b.t.Helper()
	b.Until("the page has "+selector, func() error {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.innerText)", selector)))
		if err == nil && len(text) == 0 {
			return fmt.Errorf("the page reads:\n%s", b.text())
		} else if err != nil {
			return err
		}
		return cluster.Has(fmt.Sprint(text), phrases...)
	})
}

func (b browser) text() string {
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
	b.Check(err)
	return text
}

// press is for shortcuts. chromedp.KeyEvent would type the character even if the page has taken the key.
func (b browser) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: key})
		b.Check(err)
	}
}

// click presses the first element that a selector picks, once there is one.
func (b browser) click(selector string) {
	b.t.Helper()
	b.await(selector)
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf("document.querySelector(%q).click(), true", selector)))
	b.Check(err)
}

// apply goes to the box, replaces its text and applies it, with the keyboard.
func (b browser) apply(documents ...string) {
	b.t.Helper()
	b.press("Escape", "a")
	b.await("textarea")
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.querySelector("textarea").focus(), document.querySelector("textarea").select(), true`))
	b.Check(err)
	_, err = chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: b.Fill(cluster.File(documents...))})
	b.Check(err)
	b.do(chromedp.KeyEvent("\r", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
}

// visit goes to KIND/NAME with the keyboard.
func (b browser) visit(object string) {
	b.t.Helper()
	b.press("Escape", "/")
	b.do(chromedp.KeyEvent(object + "\r"))
	b.await("h1", object)
}
