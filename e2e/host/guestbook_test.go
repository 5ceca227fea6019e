package host

import (
	"net/url"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestTheGuestbookKeepsItsRowsAndItsDatabaseToItself(t *testing.T) {
	image := "wherry-guestbook:" + project
	// This runs after the namespace and its pods have gone.
	t.Cleanup(func() { cluster.Try(t, command(t, "docker", "rmi", image)) })
	u := newParallelUser(t)
	page := u.URLOf(u.Deploy(u.Guestbook(checkout, image), cluster.Pod{Name: "stranger"}.Manifest()), "guestbook.localhost")

	u.Expect(u.Browse(page), "200", "Nobody has signed yet.")
	signed, err := u.Browser(nil).PostForm(page, url.Values{"message": {"Ahoy <b>'); --"}})
	u.Check(err)
	u.Check(signed.Body.Close())
	const entry = "Ahoy &lt;b&gt;&#39;); --"
	u.Expect(u.Browse(page), "200", entry)
	u.Expect(u.TryExec("stranger", "connect", "guestbook-db:5432").Output(), "i/o timeout")

	before := u.Pod("guestbook-db-0").UID
	u.Kubectl("delete", "pod", "guestbook-db-0")
	if after := u.AwaitReplicas("guestbook-db", 1)[0].UID; after == before {
		t.Error("the database's pod was not replaced")
	}
	u.AwaitPage(page, "200", entry)
}
