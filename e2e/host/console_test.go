package host

import (
	"bufio"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"wherry.dev/wherry/e2e/cluster"
)

// consoleLink runs `wherry console`, which may go on to serve the console until the test ends.
func consoleLink(t *testing.T, u *cluster.User) string {
	t.Helper()
	console := command(t, "wherry", "console", "--no-open", "--namespace", u.Namespace, "--kubeconfig", u.Kubeconfig())
	console.Stderr = os.Stderr
	output, err := console.StdoutPipe()
	u.Check(err)
	u.Check(console.Start())
	t.Cleanup(func() { _, _ = console.Process.Kill(), console.Wait() })
	link, err := bufio.NewReader(output).ReadString('\n')
	u.Check(err)
	return strings.TrimSpace(link)
}

func TestABrowserSignsInAppliesWatchesAndReadsADiagnosis(t *testing.T) {
	// Chromium drops its requests whenever an address of the host changes, as when a test starts a cluster.
	u := newUser(t)
	b, link := newBrowser(t, u), consoleLink(t, u)
	site, _, _ := strings.Cut(link, "#")
	b.do(chromedp.Navigate(site))
	b.await(".welcome", "wherry console")
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href = '"+link+"'"))
	u.Check(err)
	b.await(".who", "admin")
	b.await(".empty", "Nothing runs here yet")

	b.apply("kind: [")
	b.await("[role=alert]", "line 1")
	b.apply(cluster.Deployment("web", 2), cluster.Service("web"))
	b.await(".result", "Serving.", "deployment/web created", "service/web created")
	b.await(".graph", "2/2 ready", "node-1", "node-2")
	b.await(".waterfall", "replicaset/web-", "pod/web-", "rules on node-1", "rules on node-2")

	b.visit("deployment/web")
	b.await(".notice.healthy", "Healthy")
	u.Kubectl("scale", "deployment/web", "--replicas", "1")
	b.await(".graph", "1/1 ready")
	b.press("3")
	b.await(".change", "admin", "- replicas: 2", "+ replicas: 1")
	b.click(".change .tools button")
	b.click(".undo button.primary")
	b.await(".graph", "2/2 ready")

	const markup = `<img src=x onerror=alert(1)>`
	b.apply(cluster.Pod{Name: "broken", Command: `[specimen, exit, "3", "` + markup + `"]`}.Manifest())
	b.await(".result", "not serving")
	b.await(".problem", "runtime", "pod/broken", "3", markup)
	b.press("Escape", "o")
	b.await(".workloads", "broken", "web")
	b.await(".problem", "pod/broken")
	b.visit("pod/broken")
	b.press("5")
	b.await(".log", markup)
	b.press("4")
	b.await(".manifest", "name: broken")
	b.visit("deployment/wbe")
	b.await("[role=alert]", `did you mean "web"?`)

	b.click(".theme")
	b.await("html[data-theme=dark]")
	b.click(".who + button")
	b.await(".welcome")
	_, err = chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href = '"+link+"'"))
	u.Check(err)
	b.await("[role=alert]", "has been used")
}
